"""Streams many files from and to the agent in one request."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from scheduler.file_agent.client import Answer, FileAgent, data_frames
from scheduler.file_agent.remote import items, wire
from scheduler.file_agent.remote.items import Item
from scheduler.file_agent.remote.wire import Message
from scheduler.model.errors import Refused


@dataclass(frozen=True)
class StreamedItem:
    """An item with its content, which must be read before the next is taken."""

    item: Item
    content: Iterator[bytes]
    has_arrived: bool = False  # An earlier attempt has copied it, so it comes without content.


class Source:
    """`totals` is there at once, and `result` once all items have been taken."""

    def __init__(self, answer: Answer) -> None:
        self._answer = answer
        self.totals = answer.message()
        self.result: Message = {"report": [], "progress": self.totals}

    def __iter__(self) -> Iterator[StreamedItem]:
        while described := self._answer.message():
            has_arrived = described.pop("has_arrived")
            item = Item(**described)
            has_data = item.kind == items.FILE and not has_arrived
            content = self._answer.data() if has_data else iter(())
            yield StreamedItem(item, content, has_arrived)
            with suppress(Refused):
                for _ in content:
                    pass
        self.result = self._answer.message()


@contextmanager
def read(
    agent: FileAgent,
    names: Mapping[str, str],
    *,
    is_move: bool = False,
    arrived: Message | None = None,
    may_have_gone: bool = False,
) -> Iterator[Source]:
    """Read what is at the keys of `names`, under their values."""
    request = {"names": dict(names), "is_move": is_move, "arrived": arrived or {}}
    request["may_have_gone"] = may_have_gone
    with agent.exchange("transfers.send", request, transfer=True) as answer:
        yield Source(answer)


def write(
    agent: FileAgent,
    directory: str,
    streamed: Iterable[StreamedItem],
    clash: str,
    *,
    is_move: bool = False,
    size: int = 0,
    quota_left: int | None = None,
) -> Message:
    """Write the items. It is refused at once if there is no room for `size`."""
    request = {"path": directory, "clash": clash, "is_move": is_move, "size": size}
    return agent.ask("transfers.receive", _frames(streamed), **request, quota_left=quota_left)


def remove_originals(agent: FileAgent, arrived: Iterable[Item]) -> Message:
    frames = [wire.message_frame(each._asdict()) for each in arrived]
    return agent.ask("transfers.remove_originals", [*frames, wire.message_frame({})])


def _frames(streamed: Iterable[StreamedItem]) -> Iterator[bytes]:
    for each in streamed:
        yield wire.message_frame(each.item._asdict())
        if each.item.kind == items.FILE:
            yield from data_frames(each.content)
    yield wire.message_frame({})
