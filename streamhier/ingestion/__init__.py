"""The ingest workflow: from batches of labelled documents to a corpus."""
