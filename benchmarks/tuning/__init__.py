"""Factorial experiments on the search's configuration, run in process on the tuning tasks only."""
