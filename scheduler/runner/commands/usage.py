"""Returns the usage that supervisors have recorded, and a reading of the whole machine."""

from collections.abc import Sequence

from scheduler.model.errors import Refused
from scheduler.runner.execution import machine_usage, usage_files
from scheduler.runner.model import machine
from scheduler.runner.storage.store import Store


def usage(store: Store, arguments: Sequence[str]) -> dict[str, object]:
    try:
        cursor = {name: float(at) for name, at in (each.split("=") for each in arguments)}
    except ValueError:
        raise Refused("Each argument must be a curve's name and a time: NAME=SECONDS.") from None
    # This is inside the transaction, so that a job that starts meanwhile is not taken for one that
    # has ended.
    with store.transaction():
        found = usage_files.fetch(
            store.directory, cursor, {entry.token for entry in store.running()}
        )
    return {"node": machine.name(), "reading": machine_usage.read(), "curves": found}
