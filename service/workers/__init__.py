"""The worker processes, and all that runs in them. Only they load torch."""
