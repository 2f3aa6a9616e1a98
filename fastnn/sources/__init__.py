"""Any input as parts to fit on, or as blocks to predict from. Dask is imported only here, and only if it is given."""
