"""Training backends: how a network goes through the rows of each kind of data source."""
