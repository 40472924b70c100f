"""Benchmarks of time, memory and durability. Each module has a `write_report` function. Use an idle machine."""
