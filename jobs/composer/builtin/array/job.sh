#!/bin/bash
#SBATCH --time=00:05:00
#SBATCH --array=1-6
#SBATCH --output=output-%A_%a.log

# Each task takes the line of inputs.txt that has its number.
input=$(sed -n "${SLURM_ARRAY_TASK_ID}p" inputs.txt)
if [ -z "$input" ]; then
    echo "inputs.txt has no line $SLURM_ARRAY_TASK_ID" >&2
    exit 1
fi

echo "Task $SLURM_ARRAY_TASK_ID on $(hostname) adds up the numbers from 1 to $input."
mkdir -p results
awk -v n="$input" 'BEGIN { for (i = 1; i <= n; i++) sum += i; printf "%.0f\n", sum }' |
    tee "results/$SLURM_ARRAY_TASK_ID.txt"
