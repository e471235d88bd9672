name: Job array
script: job.sh
requires: [arrays]
notes: |
  Runs the same script six times, once for each line of `inputs.txt`.

  Put your own inputs in that file, and make `--array` in `job.sh` match their number.
