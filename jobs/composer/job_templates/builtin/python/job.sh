# If you need your own packages, load them here:
#   module load python
#   source ~/venvs/science/bin/activate

# -u shows each line as soon as it is printed.
python3 -u main.py
