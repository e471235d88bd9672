name: Several nodes
category: Parallel
script: job.sh
requires: [multi-node]
directives:
  time_limit: 5m
  nodes: 2
notes: |
  Asks for two nodes, and starts a command on each that says where it runs.

  Put your MPI program in its place, and set **Nodes** in Job Options.
