"""The `jobdeck` command."""

from portal.cli.commands import main

__all__ = ["main"]
