"""IBM LoadLeveler, through its command-line programs."""

from scheduler.adapters.loadleveler.adapter import LoadLevelerAdapter

__all__ = ["LoadLevelerAdapter"]
