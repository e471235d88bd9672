"""Reads Slurm's jobs as records, from the controller and from accounting."""
