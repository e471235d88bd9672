"""Slurm's limits on jobs: which ones apply, and which one a job would break or waits for."""
