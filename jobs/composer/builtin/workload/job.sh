#!/bin/bash
#SBATCH --time=00:10:00
#SBATCH --cpus-per-task=1
#SBATCH --mem=512M
#SBATCH --output=output-%j.log
#SBATCH --error=errors-%j.log

python3 -u workload.py --cores "${SLURM_CPUS_PER_TASK:-1}" --megabytes 200 --seconds 30
