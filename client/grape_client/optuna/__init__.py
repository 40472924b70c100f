"""GRAPE as an Optuna sampler and pruner: `optuna.create_study(sampler=GrapeSampler(), pruner=GrapePruner())`."""

from grape_client.optuna.sampler import GrapePruner, GrapeSampler

__all__ = ["GrapePruner", "GrapeSampler"]
