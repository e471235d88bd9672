"""The probe, a shell script that reads a compute node's counters.

- `node_probe` prepares `node_probe.sh` and parses what it prints.
- `parallel_commands` runs it on many nodes through one command on the login node.
- `job_usage` picks one job's figures out of a node's report.
"""
