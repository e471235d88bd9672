"""Reads and writes sbatch's notation, for Slurm and the built-in queue.

It uses only the standard library.
"""
