name: Hello
category: Basics
script: job.sh
directives:
  time_limit: 5m
notes: |
  The smallest job: it says where it runs and counts to five.

  Submit it as it is to see that a cluster works, or put your own commands in `job.sh`.
