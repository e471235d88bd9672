"""Runs Moab's programs for the adapter and its capabilities."""

from scheduler.adapters.moab import replies, showq
from scheduler.adapters.moab.showq import Entry
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.adapters.shared.replies import LISTING_TIMEOUT_SECONDS
from scheduler.model.errors import TimedOut, Unreachable


class Client:
    def __init__(self, adapter: PbsAdapter) -> None:
        self.adapter = adapter

    def queue(self) -> dict[str, Entry]:
        """Return Moab's queue.

        A failure fails the poll, since without Moab blocked jobs would pass for eligible ones.
        """
        return showq.read_entries(
            self.adapter.ask("showq", "--xml", timeout=LISTING_TIMEOUT_SECONDS)
        )

    def completed(self, user: str = "") -> dict[str, Entry]:
        """Return the jobs that Moab remembers as completed, or none if the site forbids asking."""
        whose = ("-w", f"user={user}") if user else ()
        try:
            return showq.read_entries(self.adapter.ask("showq", "-c", "--xml", *whose))
        except TimedOut:
            raise
        except Unreachable:
            if user:
                self.queue()  # which raises if Moab is down
            return {}  # Moab answers for its queue, so the site must have forbidden this

    def if_allowed(self, program: str, *arguments: str) -> str:
        """Return a program's output, or an empty string if the site does not let users run it."""
        return replies.text_if_allowed(self.adapter.ask(program, *arguments))
