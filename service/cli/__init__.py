"""The `grape` command: the server's commands beside the client's."""

from service.cli.parser import main

__all__ = ["main"]
