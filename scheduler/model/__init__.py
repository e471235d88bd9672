"""The vocabulary that adapters, the built-in queue and the portal share. It does no I/O.

- `states`, `records`, `reports`, `readings`, `obstacles` and `privacy` hold what a scheduler tells.
- `requests`, `controls` and `dependencies` hold what a scheduler is asked to do.
- `arrays` and `indices` hold the task numbers of array jobs.
- `commands` holds a command and its reply, and `errors` the ways in which work can fail.
"""
