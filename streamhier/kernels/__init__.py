"""Compiled code: the only package that imports numba."""
