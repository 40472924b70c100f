"""Runs, records and timers that all benchmarks share."""
