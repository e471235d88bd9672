#!/bin/bash
#SBATCH --time=00:05:00
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --output=output-%j.log
#SBATCH --error=errors-%j.log

echo "Job $SLURM_JOB_ID has the nodes $SLURM_JOB_NODELIST."

# srun starts one copy for each task. An MPI program is started the same way.
srun bash -c 'echo "Task $SLURM_PROCID of $SLURM_NTASKS runs on $SLURMD_NODENAME"'
