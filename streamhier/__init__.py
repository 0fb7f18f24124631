"""Sorts documents into a huge taxonomy, fast and inside a memory limit."""
