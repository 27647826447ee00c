"""Many inputs: one job on threads or on a Dask cluster, with a journal to resume from."""
