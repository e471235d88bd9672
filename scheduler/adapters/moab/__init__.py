"""Moab, where it schedules the jobs that Torque holds and runs."""

from scheduler.adapters.moab.adapter import MoabAdapter

__all__ = ["MoabAdapter"]
