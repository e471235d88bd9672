"""Builds an `Outlook` from a scheduler's reservations."""

from collections.abc import Sequence

from scheduler.model.reports import NodeClaim, Outlook, Reservation


def outlook_of(reserved: Sequence[tuple[Reservation, str]]) -> Outlook:
    """Return the outlook for these reservations, each of which comes with its folded node list.

    A reservation takes its nodes out of what is free only if its nodes and its start are known.
    """
    claims = (
        NodeClaim(nodes=nodes, starts_at=each.starts_at, ends_at=each.ends_at)
        for each, nodes in reserved
        if nodes and each.starts_at
    )
    return Outlook(reservations=tuple(each for each, _ in reserved), claims=tuple(claims))
