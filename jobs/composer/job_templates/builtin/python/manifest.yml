name: Python program
category: Python
script: job.sh
directives:
  time_limit: 10m
  memory: 512M
notes: |
  Runs `main.py`, which estimates π and writes a table and a picture.

  Replace `main.py` with your own program. `job.sh` shows where to load a module or a
  virtual environment.
