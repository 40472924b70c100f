"""Scores, tables and plots for the pages under docs/results."""
