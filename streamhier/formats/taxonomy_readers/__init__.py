"""The readers of taxonomies, one layout a file. Each has `fits` and `read`, and an entry in `taxonomies.READERS`."""
