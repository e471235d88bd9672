"""Grid Engine and its descendants, through their command-line programs."""

from scheduler.adapters.gridengine.adapter import GridEngineAdapter

__all__ = ["GridEngineAdapter"]
