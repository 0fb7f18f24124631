"""The way from a document to its weighted row."""
