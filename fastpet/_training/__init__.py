"""Growing ensembles: ranking the table, weighting its rows, and running the grower."""
