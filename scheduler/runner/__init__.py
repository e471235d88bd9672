"""The built-in queue for one machine, which is run as `python -m scheduler.runner`.

There is no daemon. Each running job has a detached supervisor. Waiting jobs are started by
`dispatch`, which commands run, and which every supervisor runs when its job has ended.

- `commands` has the code behind each command of `__main__`.
- `scheduling` decides which job starts next, and which machine may start it.
- `execution` starts, measures and ends the processes of one job.
- `storage` keeps the queue's database and the files of running jobs.
- `model` describes jobs, requests and the machine.
- `resident` answers a portal's polls and other questions in one process.
- `program` has the names and options by which the queue is called.

Never move or rename `scheduler.runner`, `scheduler.runner.supervisor` or `scheduler.runner.srun`.
Jobs and supervisors that are running during an upgrade go on calling them with `python -m`.

The `list` command runs every second or two, so the `__init__` files here must import nothing.
"""
