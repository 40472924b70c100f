"""Benchmarks that count evaluations. Each module has a `SUITE` to record and a `write_report` function."""
