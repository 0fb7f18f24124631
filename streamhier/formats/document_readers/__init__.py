"""The readers of raw text, one format a file. Each has `fits` and `read`, and an entry in `documents.READERS`."""
