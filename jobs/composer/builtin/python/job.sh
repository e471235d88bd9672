#!/bin/bash
#SBATCH --time=00:10:00
#SBATCH --mem=512M
#SBATCH --output=output-%j.log
#SBATCH --error=errors-%j.log

# If you need your own packages, load them here:
#   module load python
#   source ~/venvs/science/bin/activate

# -u shows each line as soon as it is printed.
python3 -u main.py
