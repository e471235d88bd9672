#!/bin/bash
#SBATCH --time=00:05:00
#SBATCH --output=output-%j.log
#SBATCH --error=errors-%j.log

echo "Hello from $(hostname), job $SLURM_JOB_ID."
echo "The job's directory is $PWD"

for step in 1 2 3 4 5; do
    echo "Step $step of 5"
    sleep 1
done

echo "Done."
