name: Job array
category: Parallel
script: job.sh
requires: [arrays]
directives:
  time_limit: 5m
  array: 1-6
notes: |
  Runs the same script six times, once for each line of `inputs.txt`.

  Put your own inputs in that file, and make the script's range of tasks match their number.
