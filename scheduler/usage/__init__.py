"""Code that measures what nodes and jobs use, for the portal's charts.

- `sources` has one module for each source of samples. A new source goes there.
- `base` defines what a source provides.
- `probe` has the script that some sources run on compute nodes, and reads its output.
- `counters` turns cumulative counters into rates.
- `job_owners` runs commands as the owner of each job.
- `backoff` decides when something that failed is tried again.
"""
