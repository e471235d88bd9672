"""Slurm, through its command-line programs."""

from scheduler.adapters.slurm.adapter import SlurmAdapter

__all__ = ["SlurmAdapter"]
