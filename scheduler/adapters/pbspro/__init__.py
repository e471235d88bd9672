"""PBS Professional and OpenPBS, through their command-line programs."""

from scheduler.adapters.pbspro.adapter import PbsProAdapter

__all__ = ["PbsProAdapter"]
