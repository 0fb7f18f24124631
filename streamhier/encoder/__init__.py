"""A pretrained sentence encoder. `tokens`, `runtime`, `graph` and `corpus` import the extra `embeddings`."""
