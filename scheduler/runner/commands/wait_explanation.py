"""Explains why a job waits, gives its place in the queue, and estimates when it will start."""

import time

from scheduler.model.dependencies import After
from scheduler.model.states import State
from scheduler.runner.model import machine
from scheduler.runner.model.jobs import Condition, Entry
from scheduler.runner.scheduling import estimates, start_rules
from scheduler.runner.storage.store import Store

MAX_IDS_SHOWN = 10
VERBS = {After.SUCCESS: "succeed", After.END: "end", After.FAILURE: "fail", After.START: "start"}


class QueueSnapshot:
    """The queue at one moment, from which a waiting job's explanation is worked out.

    Make it inside a transaction. `explain` takes longer, and needs no transaction.
    """

    def __init__(self, store: Store) -> None:
        self.running, self.waiting = store.running(), store.waiting()
        self.conditions, self.cores = store.conditions(), store.cores()

    def explain(self, entry: Entry) -> dict[str, object]:
        """Return the entry's explanation, place and estimated start, as far as it has them."""
        lines = [_describe_condition(each) for each in self.conditions.get(entry.job.id, [])]
        if entry.state is State.HELD:
            lines.insert(0, "It is held, and does not start until you release it.")
        if entry.state is not State.QUEUED:
            return {"explanation": "\n".join(lines)}

        queued = [each for each in self.waiting if each.state is State.QUEUED]
        ahead = queued[: queued.index(entry)]
        start = estimates.estimate_start(entry.job, ahead, self.running, self.cores, time.time())
        passed_over = start_rules.arrays_at_their_limit([each.job for each in self.running])
        if entry.job.id in passed_over:
            words = f"The array runs at most {entry.job.array_limit:,} of its tasks at once."
            return {"explanation": words, "estimated_start": start}

        ahead = [each for each in ahead if each.job.id not in passed_over]
        total = sum(each.task_count for each in queued if each.job.id not in passed_over)
        if ahead:
            lines.append(f"Jobs start in turn, and these come first: {_format_ids(ahead)}.")
        if entry.is_lowered:
            lines.append("Its priority is lowered, so later jobs go before it too.")
        lines += self._describe_resources(entry)
        if start is None:
            lines.append(
                "Its start cannot be estimated: a job before it has no time limit or is "
                f"suspended, or there are more than {estimates.MAX_STARTS:,} of them."
            )
        return {
            "explanation": "\n".join(lines),
            "estimated_start": start,
            "place": 1 + sum(each.task_count for each in ahead),
            "place_among": "the 1 job that waits for this machine"
            if total == 1
            else f"the {total:,} jobs that wait for this machine",
        }

    def _describe_resources(self, entry: Entry) -> list[str]:
        """Return sentences on the free cores and memory, and on the jobs that use the rest."""
        free = max(self.cores - sum(each.job.cores for each in self.running), 0)
        lines = [f"Cores: it needs {entry.job.cores}, with {free} of {self.cores} free."]
        if needed := entry.job.memory_bytes:
            taken = sum(each.job.memory_bytes or 0 for each in self.running)
            lines.append(
                f"Memory: it needs {machine.describe_memory(needed)}, with "
                f"{machine.describe_memory(max(machine.memory_bytes() - taken, 0))} free."
            )
        for state, label in (
            (State.RUNNING, "Running"),
            (State.SUSPENDED, "Suspended, and keeping their cores"),
        ):
            if entries := [each for each in self.running if each.state is state]:
                lines.append(f"{label}: {_format_ids(entries)}.")
        return lines


def _describe_condition(condition: Condition) -> str:
    words = f"for job {condition.id} to {VERBS[condition.after]}"
    if condition.is_doomed:
        return f"It was to wait {words}, but that job has ended and did not."
    return f"It waits {words}."


def _format_ids(entries: list[Entry]) -> str:
    names = ", ".join(each.id[:60] for each in entries[:MAX_IDS_SHOWN])
    more = len(entries) - MAX_IDS_SHOWN
    return f"{names} and {more:,} more" if more > 0 else names
