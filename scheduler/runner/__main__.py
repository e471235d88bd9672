"""The queue's commands. Each prints one line of JSON.

`list` runs every second or two, so what only another command needs is imported there.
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

ORDERS = ("stop", "hold", "release", "suspend", "resume", "lower-priority", "requeue")
QUESTIONS = ("details", "origin", "processes")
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
  node                             this machine's cores and memory
  take-over                        go on with the queue of a machine that has stopped for good
  outlook                          since when a job has waited for its turn
  usage [CURVE=TIME ...]           what jobs have used since these times, and the machine now"""


def main(argv: list[str]) -> int:
    try:
        answer = _answer(argv)
    except Refused as error:
        print(error, file=sys.stderr)
        return program.REFUSED
    except (sqlite3.Error, OSError) as error:
        print(f"The queue in {argv[1]} cannot be used: {error}", file=sys.stderr)
        # A submit can only get here before its job is stored.
        return program.REFUSED if argv[2] == "submit" else 1
    print(json.dumps(answer))
    return 0


def _answer(argv: list[str]) -> object:
    match argv:
        case ["--state-dir", directory, "submit", *arguments, script]:
            from scheduler.runner.commands.submit import submit

            store = _open(directory, may_start_jobs=True)
            job_id = submit(store, arguments, script)
            # The job is stored, so its id must be told. The next command dispatches again.
            with suppress(sqlite3.Error, OSError):
                dispatch(store)
            return {"id": str(job_id)}
        case ["--state-dir", directory, "list", *ids]:
            store = _open(directory)
            dispatch(store)
            return {"jobs": listing.jobs_by_id(store, ids) if ids else listing.recent_jobs(store)}
        case ["--state-dir", directory, "try", *arguments, script]:
            from scheduler.runner.commands.submit import try_out

            return {"trial": try_out(_open(directory), arguments, script)}
        case ["--state-dir", directory, "depend", waiting, old, new] if waiting.isdecimal():
            from scheduler.runner.model.ids import parse_dependencies
            from scheduler.runner.scheduling.dependencies import change

            store = _open(directory, may_start_jobs=True)
            change(store, int(waiting), parse_dependencies(old), parse_dependencies(new))
            dispatch(store)
            return {"id": waiting}
        case ["--state-dir", directory, "past", since] if since.isdecimal():
            return {"jobs": listing.past_jobs(_open(directory), float(since))}
        case ["--state-dir", directory, "signal", name, *ids] if ids:
            return _control(_open(directory), "signal", name, ids)
        case ["--state-dir", directory, order, *ids] if order in ORDERS and ids:
            return _control(_open(directory, may_start_jobs=True), order, "", ids)
        case ["--state-dir", directory, question, job_id] if question in QUESTIONS:
            from scheduler.runner.commands.queries import answer

            return {question: answer(_open(directory), question, job_id)}
        case ["--state-dir", directory, "take-over"] if directory:
            store = Store(directory)
            with store.transaction():
                ownership.take_over(store)
            return {"owner": machine.name()}
        case ["--state-dir", directory, "node"]:
            return {"node": listing.node(_open(directory))}
        case ["--state-dir", directory, "outlook"]:
            return {"outlook": listing.outlook(_open(directory))}
        case ["--state-dir", directory, "usage", *cursor]:
            from scheduler.runner.commands.usage import usage

            return {"usage": usage(_open(directory), cursor)}
    raise Refused(USAGE)


def _control(store: Store, control: str, signal: str, ids: list[str]) -> object:
    from scheduler.model.controls import Control, Order
    from scheduler.runner.commands.control import carry_out

    refusals = carry_out(store, Order(Control(control), signal), ids)
    # The order is stored, so its result must be told. The next command dispatches again.
    with suppress(sqlite3.Error, OSError):
        dispatch(store)
    return {"refusals": refusals}


def _open(directory: str, *, may_start_jobs: bool = False) -> Store:
    if not directory:
        raise Refused("--state-dir must name the directory that holds the queue.")
    store = Store(directory)
    with store.transaction():
        ownership.acquire(store, may_start_jobs=may_start_jobs)
        restores.notice(store)
        # Stored for the supervisors, which outlive the settings that they were started under.
        store.set_cores(machine.cores())
    return store


if __name__ == "__main__":
    exit_code = main(sys.argv[1:])
    sys.stdout.flush()
    os._exit(exit_code)  # everything is stored, and Python's own tidying would add a tenth
