"""The built-in queue for one machine, run as `python -m scheduler.runner`.

There is no daemon. Each running job has a detached supervisor, and waiting jobs are started by
`dispatch`, which every command and every ending supervisor runs.
"""
