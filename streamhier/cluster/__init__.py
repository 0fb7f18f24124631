"""Training and prediction on a Dask cluster. The only package that imports Dask."""
