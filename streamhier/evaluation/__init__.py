"""Scoring predictions against true labels."""
