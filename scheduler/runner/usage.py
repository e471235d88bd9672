"""Hands over what the supervisors have measured."""

from collections.abc import Sequence

from scheduler.errors import Refused
from scheduler.runner import curves, gauges, machine
from scheduler.runner.store import Store


def usage(store: Store, arguments: Sequence[str]) -> dict[str, object]:
    try:
        cursor = {name: float(at) for name, at in (each.split("=") for each in arguments)}
    except ValueError:
        raise Refused("Each argument must be a curve's name and a time: NAME=SECONDS.") from None
    # In the transaction, so that a job that starts meanwhile is not taken for one that has ended.
    with store.transaction():
        found = curves.fetch(store.directory, cursor, {entry.token for entry in store.running()})
    return {"node": machine.name(), "reading": gauges.read(), "curves": found}
