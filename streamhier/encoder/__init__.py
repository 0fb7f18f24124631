"""A pretrained sentence encoder. Only `runtime` and `graph` import the extra `embeddings` when they are imported."""
