name: Python program
script: job.sh
notes: |
  Runs `main.py`, which estimates π and writes a table and a picture.

  Replace `main.py` with your own program. `job.sh` shows where to load a module or a
  virtual environment.
