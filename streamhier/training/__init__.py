"""The workflow that turns a corpus into a model."""
