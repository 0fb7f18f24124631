"""The sources of evidence for a document's labels, and the calibrator that weighs them."""
