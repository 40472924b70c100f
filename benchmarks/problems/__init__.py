"""Synthetic, simulated and derived problems. `benchmarks.real` has the tasks from public data."""
