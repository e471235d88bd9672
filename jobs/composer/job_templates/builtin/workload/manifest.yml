name: CPU and memory workload
category: Basics
script: job.sh
directives:
  time_limit: 10m
  cores: 1
  memory: 512M
notes: |
  Keeps its cores busy for 30 seconds while holding 200 MiB of memory.

  Set **Cores** in Job Options to load more of them, or lower **Memory** to see how a job
  fails when it needs more than it asked for.
