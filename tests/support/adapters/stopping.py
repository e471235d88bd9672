"""Stops jobs through any adapter."""

from scheduler.model.controls import Control, Order
from scheduler.model.errors import Refused


def stop(adapter, ids):
    """Raises `Refused` with the scheduler's words if any of the jobs is refused."""
    if refusals := adapter.control(Order(Control.STOP), ids):
        raise Refused("\n".join(dict.fromkeys(each.words for each in refusals.values())))
