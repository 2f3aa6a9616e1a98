"""Data sources: rows in memory, on disk or on a Dask cluster, behind one interface."""
