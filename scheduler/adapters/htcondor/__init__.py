"""HTCondor, through its command-line programs."""

from scheduler.adapters.htcondor.adapter import HTCondorAdapter

__all__ = ["HTCondorAdapter"]
