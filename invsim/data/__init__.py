"""The dataset as arrays, and its partitioned storage in this process or on Dask workers."""
