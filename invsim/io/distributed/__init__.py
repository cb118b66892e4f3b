"""Schedules the partition-wise steps of `readers` on Dask workers, and moves rows between them."""
