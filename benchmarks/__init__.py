"""GRAPE beside its peers: problems, contenders, records and reports."""
