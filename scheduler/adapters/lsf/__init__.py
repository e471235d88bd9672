"""IBM Spectrum LSF 10.1, through its command-line programs."""

from scheduler.adapters.lsf.adapter import LsfAdapter

__all__ = ["LsfAdapter"]
