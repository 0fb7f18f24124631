"""Corpora and models in Zarr and HDF5."""
