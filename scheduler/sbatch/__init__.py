"""sbatch's notation, which Slurm and the built-in queue share. Standard library only."""
