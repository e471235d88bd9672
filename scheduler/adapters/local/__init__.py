"""The built-in queue, through the program in `scheduler.runner`."""

from scheduler.adapters.local.adapter import LocalAdapter

__all__ = ["LocalAdapter"]
