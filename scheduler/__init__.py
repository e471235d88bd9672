"""The scheduler core: plain typed Python that knows neither Django nor Celery.

Imports run down this list:

- `checks` finds what is wrong with a job before it is submitted.
- `usage` measures what nodes and jobs use.
- `submit_once` submits a run at most once, however often it is tried.
- `workspace` reads, copies and changes a job's directory.
- `adapters` builds each scheduler's commands and reads their replies.
- `transports` runs commands and reaches files, on this machine or over SSH.
- `runner` is the built-in queue.
- `sbatch` reads the `#SBATCH` notation, which Slurm and the built-in queue share.
- `notation` reads and writes sizes, durations, host lists and scripts.
- `model` is the vocabulary that everything else uses.
- `file_identity` tells a database file from a restored copy of it.
"""
