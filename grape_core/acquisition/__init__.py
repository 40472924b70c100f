"""Acquisition functions: scores of candidate points, where higher is better."""
