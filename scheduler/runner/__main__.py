"""Parses and runs the queue's commands. All but those for a terminal print one line of JSON.

`list` runs every second or two, so a module that only another command needs is imported inside that
command's branch.
"""

import json
import os
import sqlite3
import sys
from contextlib import suppress

from scheduler.model.errors import Refused
from scheduler.runner import program
from scheduler.runner.commands import listing
from scheduler.runner.model import machine
from scheduler.runner.scheduling import ownership, restores
from scheduler.runner.scheduling.dispatch import dispatch
from scheduler.runner.storage.store import Store

CONTROLS = ("stop", "hold", "release", "suspend", "resume", "lower-priority", "requeue")
QUERIES = ("details", "origin", "processes")
USAGE = f"""\
usage: python -m {program.MODULE} --state-dir DIR COMMAND

  submit [SBATCH OPTIONS] SCRIPT   queue a job
  try [SBATCH OPTIONS] SCRIPT      tell whether and when it would start
  list [JOB ...]                   live and just-ended jobs, or all that is known of these
  past TIME                        jobs that have ended since then
  stop|hold|release|suspend|resume|lower-priority|requeue ID ...
  depend JOB OLD NEW               have a job wait for other jobs, given as for --dependency
  signal NAME ID ...               for jobs, array tasks or ranges of tasks; tells the refusals
  details|origin|processes ID      more about one of them
  shell|top ID                     at a terminal: a shell in a running job, or top of its processes
  interactive [SBATCH OPTIONS]     at a terminal: a shell in a new job
  node                             this machine's cores and memory
  take-over                        go on with the queue of a machine that has stopped for good
  outlook                          since when a job has waited for its turn
  usage [CURVE=TIME ...]           what jobs have used since these times, and the machine now"""


def main(argv: list[str]) -> int:
    try:
        match argv:
            case ["--state-dir", _, "shell" | "top", _] | ["--state-dir", _, "interactive", *_]:
                from scheduler.runner.commands import terminal

                store = _open_store(argv[1], may_start_jobs=argv[2] == "interactive")
                return terminal.run(store, argv[2], argv[3:])
        result = _run_command(argv)
    except Refused as error:
        print(error, file=sys.stderr)
        return program.REFUSED
    except (sqlite3.Error, OSError) as error:
        print(f"The queue in {argv[1]} cannot be used: {error}", file=sys.stderr)
        # A submit can only get here before its job is stored.
        return program.REFUSED if argv[2] == "submit" else 1
    print(json.dumps(result))
    return 0


def _run_command(argv: list[str]) -> object:
    """Run the command, and return the value to print as JSON."""
    match argv:
        case ["--state-dir", directory, "submit", *arguments, script]:
            from scheduler.runner.commands.submit import submit

            store = _open_store(directory, may_start_jobs=True)
            job_id = submit(store, arguments, script)
            # The job is stored, so its id must be printed even if dispatching fails. The next
            # command dispatches again.
            with suppress(sqlite3.Error, OSError):
                dispatch(store)
            return {"id": str(job_id)}
        case ["--state-dir", directory, "list", *ids]:
            store = _open_store(directory)
            dispatch(store)
            return {"jobs": listing.jobs_by_id(store, ids) if ids else listing.recent_jobs(store)}
        case ["--state-dir", directory, "try", *arguments, script]:
            from scheduler.runner.commands.submit import dry_run

            return {"trial": dry_run(_open_store(directory), arguments, script)}
        case ["--state-dir", directory, "depend", waiting, old, new] if waiting.isdecimal():
            from scheduler.runner.model.ids import parse_dependencies
            from scheduler.runner.scheduling.dependencies import change_dependencies

            store = _open_store(directory, may_start_jobs=True)
            change_dependencies(
                store, int(waiting), parse_dependencies(old), parse_dependencies(new)
            )
            dispatch(store)
            return {"id": waiting}
        case ["--state-dir", directory, "past", since] if since.isdecimal():
            return {"jobs": listing.past_jobs(_open_store(directory), float(since))}
        case ["--state-dir", directory, "signal", name, *ids] if ids:
            return _control(_open_store(directory), "signal", name, ids)
        case ["--state-dir", directory, control, *ids] if control in CONTROLS and ids:
            return _control(_open_store(directory, may_start_jobs=True), control, "", ids)
        case ["--state-dir", directory, query, job_id] if query in QUERIES:
            from scheduler.runner.commands.queries import answer_query

            return {query: answer_query(_open_store(directory), query, job_id)}
        case ["--state-dir", directory, "take-over"] if directory:
            store = Store(directory)
            with store.transaction():
                ownership.take_over(store)
            return {"owner": machine.name()}
        case ["--state-dir", directory, "node"]:
            return {"node": listing.node(_open_store(directory))}
        case ["--state-dir", directory, "outlook"]:
            return {"outlook": listing.outlook(_open_store(directory))}
        case ["--state-dir", directory, "usage", *cursor]:
            from scheduler.runner.commands.usage import usage

            return {"usage": usage(_open_store(directory), cursor)}
    raise Refused(USAGE)


def _control(store: Store, control: str, signal: str, ids: list[str]) -> object:
    from scheduler.model.controls import Control, Order
    from scheduler.runner.commands.control import apply_order

    refusals = apply_order(store, Order(Control(control), signal), ids)
    # The order is stored, so its result must be printed even if dispatching fails. The next command
    # dispatches again.
    with suppress(sqlite3.Error, OSError):
        dispatch(store)
    return {"refusals": refusals}


def _open_store(directory: str, *, may_start_jobs: bool = False) -> Store:
    """Open the queue, after checking that this machine may use it and that it is no copy."""
    if not directory:
        raise Refused("--state-dir must name the directory that holds the queue.")
    store = Store(directory)
    with store.transaction():
        ownership.acquire(store, may_start_jobs=may_start_jobs)
        restores.handle_restore(store)
        # The number of cores is stored for the supervisors, which outlive the settings that they
        # were started under.
        store.set_cores(machine.cores())
    return store


if __name__ == "__main__":
    exit_code = main(sys.argv[1:])
    sys.stdout.flush()
    # Everything is stored by now, and Python's own shutdown would make the command a tenth slower.
    os._exit(exit_code)
