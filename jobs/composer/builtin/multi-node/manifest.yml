name: Several nodes
script: job.sh
requires: [multi-node]
notes: |
  Starts two tasks on each of two nodes, and each says where it runs.

  Put your MPI program after `srun`, and set **Nodes** in Job Options.
