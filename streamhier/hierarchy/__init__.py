"""Graphs of categories, as arrays."""
