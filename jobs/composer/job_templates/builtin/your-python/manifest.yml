name: Run my Python script
category: [Python, Sweeps]
script: job.sh
notes: |
  Runs a script of yours, once or for each of many data files or arguments.

  It is started as `python3 SCRIPT DATA ARGUMENTS` in a results folder, so each task's files stay apart.
options:
  time_limit: 1h
  cores: 1
  memory: 1G
parameters:
  script:
    type: file
    label: Python script
    sweep: no
  data:
    type: file
    label: Data file
    optional: yes
  arguments:
    label: Arguments
    help: Such as --steps 100. They are split at spaces.
    optional: yes
  modules:
    label: Modules to load
    help: Such as python/3.11, if your cluster needs that.
    optional: yes
    sweep: no
