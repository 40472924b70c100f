"""GRAPE and the optimizers that it is compared with."""
