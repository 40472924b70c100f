"""Surrogate models: Gaussian processes, their kernels, fits and output warps."""
