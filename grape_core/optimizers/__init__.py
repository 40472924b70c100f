"""Optimizers: each maximizes acquisition functions over one kind of space."""
