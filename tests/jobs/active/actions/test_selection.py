"""For any queue and any filters, the list, its CSV, the preview and the action agree."""

import csv
import io
import re
from collections import Counter
from typing import NamedTuple
from urllib.parse import urlencode

from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from jobs.active.models import EntryCount, Operation, QueueEntry
from scheduler.model.arrays import tasks_in_id
from scheduler.model.indices import Indices
from tests.jobs.active.scripted import job
from tests.support.portals.in_process import confirming

# Each of these numbers occurs within another, so that ids and indices could be confused.
NUMBERS = [1, 4, 11, 14, 41, 44]
WAITING, FINAL = ["queued", "held", "blocked"], ["completed", "failed"]
# Shrinking a failed example would take minutes.
WITH_A_PORTAL = settings(
    deadline=None, suppress_health_check=list(HealthCheck), phases=[Phase.explicit, Phase.generate]
)


class Task(NamedTuple):
    """A task of an array, or a plain job, which has no index."""

    number: int
    index: int | None
    state: str
    queue: str = "batch"
    node: str = ""

    @property
    def name(self):
        return "salt" if self.number % 2 else "sugar"

    def matches(self, filters):
        words = filters.get("q", "").split()
        named = {task for word in words if "_" in word for task in tasks_in(word)}
        text = f"{self.number} {self.name} {self.node}"
        return (
            filters.get("state", self.state) == self.state
            and filters.get("queue", self.queue) == self.queue
            and (not named or self[:2] in named)
            and all(word in text for word in words if "_" not in word)
        )


@st.composite
def queues(draw):
    tasks = []
    for number in draw(st.lists(st.sampled_from(NUMBERS), min_size=1, max_size=4, unique=True)):
        indices = draw(st.just({None}) | st.sets(st.sampled_from([*NUMBERS, 2, 3]), min_size=2))
        for index in indices:
            state = draw(st.sampled_from(["running", "running", *WAITING, *FINAL]))
            node = "" if state in WAITING else draw(st.sampled_from(["north", "south"]))
            tasks.append(Task(number, index, state, draw(st.sampled_from(["batch", "long"])), node))
    return tasks


@st.composite
def cases(draw):
    """Draw a queue and filters for it. Of the tasks that a search names, at least one exists."""
    tasks = draw(queues())
    words = st.sampled_from(["salt", "north", *map(str, NUMBERS)])
    if in_arrays := [each for each in tasks if each.index]:
        number, index, *_ = draw(st.sampled_from(in_arrays))
        words |= st.sampled_from(
            [f"{number}_{index}", f"{number}_[{index}-{index + 9}]", f"{number}_[2,{index}]"]
        )
    choices = {
        "q": st.lists(words, min_size=1, max_size=2).map(" ".join),
        "state": st.sampled_from(["running", *WAITING]),
        "queue": st.just("long"),
    }
    return tasks, draw(st.fixed_dictionaries({}, optional=choices))


def listing(tasks):
    """Return the tasks as a scheduler lists them, with those that wait alike as one range."""
    ranges = {}
    for each in tasks:
        facts = {"name": each.name, "queue": each.queue, "nodes": each.node}
        if each.index and each.state in WAITING:
            ranges.setdefault(each._replace(index=None), []).append(each.index)
        else:
            yield job(f"{each.number}_{each.index or ''}".rstrip("_"), each.state, **facts)
    for like, own in ranges.items():
        facts = {"name": like.name, "queue": like.queue, "task_count": len(own)}
        yield job(f"{like.number}_[{Indices.of(own)}]", like.state, **facts)


def tasks_in(*ids, arrays=()):
    """Return the job number and index of each task that the ids stand for.

    An array's own id stands for its tasks in `arrays`.
    """
    found = []
    for each in ids:
        number = int(each.partition("_")[0])
        named = [(number, index) for numbers in tasks_in_id(each) for index in numbers]
        found += named or [task for task in arrays if task[0] == number] or [(number, None)]
    return Counter(found)


def named_in(dialog):
    ids = []
    for item in re.findall(r"<li>(.*?)</li>", dialog.text, re.DOTALL):
        number = re.search(r"<b>(\d+)</b>", item)[1]
        lists = re.findall(r"tasks?: ([^<]+)", item)
        ids += [f"{number}_[{each}]" for each in lists] or [number]
    return tasks_in(*ids)


def csv_ids(jobdeck, address):
    text = b"".join(jobdeck.browser.get(address)).decode("utf-8-sig")
    return [row["id"] for row in csv.DictReader(io.StringIO(text))]


def start_with(jobdeck, oakley, tasks):
    for model in (Operation, QueueEntry, EntryCount):
        model._base_manager.all().delete()
    oakley.queue = list(listing(tasks))
    jobdeck.poll()
    oakley.requests.clear()


@settings(WITH_A_PORTAL, max_examples=30)
@given(case=cases(), by_ticks=st.booleans())
@example(([Task(4, n, "running") for n in (1, 2, 11, 14)], {"q": "4_1"}), False)
@example(([Task(44, None, "held"), Task(1, 44, "running"), Task(1, 2, "held")], {"q": "44"}), False)
@example(([Task(4, 1, "running"), Task(4, 2, "blocked")], {"state": "blocked"}), True)
def test_list_csv_preview_and_action_reach_the_same_tasks(jobdeck, oakley, case, by_ticks):
    tasks, filters = case
    start_with(jobdeck, oakley, tasks)
    unfinished = [each for each in tasks if each.state not in FINAL]
    meant = Counter(each[:2] for each in unfinished if each.matches(filters))
    by_job, sizes = Counter(n for n, _ in meant), Counter(each.number for each in unfinished)
    shares = {str(n): count if count < sizes[n] else None for n, count in by_job.items()}
    query = urlencode(filters | {"scope": "all"})

    page = jobdeck.htmx.get(f"/active/?{query}").context
    assert tasks_in(*csv_ids(jobdeck, f"/active/export/?{query}")) == meant
    assert (
        tasks_in(*(each["id"] for each in jobdeck.call("GET", f"queue?{query}")["items"])) == meant
    )
    groups = jobdeck.call("GET", f"queue/counts?by=user&{query}")["items"]
    assert [(each["jobs"], each["tasks"]) for each in groups] == [(len(shares), len(meant))] * bool(
        meant
    )
    assert dict(page["counts"]) == {
        state: len({t.number for t in unfinished if t.matches(filters | {"state": state})})
        for state, _ in page["counts"]
    }
    assert {row.entry.scheduler_id: row.matching_tasks for row in page["rows"]} == shares
    folded = jobdeck.call("GET", f"queue?fold=true&{query}")["items"]
    assert {each["id"]: each["matching_tasks"] for each in folded} == shares

    ticks = "".join(f"&ticked={row.entry.key}" for row in page["rows"] if by_ticks)
    address = f"/actions/new/?control=stop&{query}{ticks}"
    dialog = jobdeck.htmx.get(address)
    jobdeck.htmx.post(address, confirming(dialog))
    jobdeck.work()
    sent = [each for ids in oakley.heard("stop") for each in ids]
    assert tasks_in(*sent, arrays=[each[:2] for each in unfinished]) == meant
    assert named_in(dialog) == meant


@settings(WITH_A_PORTAL, max_examples=12)
@given(
    case=cases(),
    outcomes=st.lists(st.sampled_from([*FINAL, "cancelled"]), min_size=32, max_size=32),
)
@example(([Task(4, 1, "running"), Task(4, 2, "running")], {}), ["completed", "failed"])
def test_history_counts_each_job_once_and_lists_what_it_counts(jobdeck, oakley, case, outcomes):
    tasks = [each._replace(state=state) for each, state in zip(case[0], outcomes, strict=False)]
    filters = {name: value for name, value in case[1].items() if name != "state"}
    start_with(jobdeck, oakley, tasks)
    query = urlencode(filters)

    page = jobdeck.htmx.get(f"/history/?{query}").context
    counts = {state: count for state, count in page["counts"] if count}
    assert (
        sum(counts.values())
        == page["total"]
        == len({t.number for t in tasks if t.matches(filters)})
    )
    groups = jobdeck.call("GET", f"history/counts?by=state&{query}")["items"]
    assert {each["value"]: each["jobs"] for each in groups if each["jobs"]} == counts
    for state, count in counts.items():
        rows = jobdeck.htmx.get(f"/history/?{query}&state={state}").context["rows"]
        assert [row.entry.state for row in rows] == [state] * count
        exported = tasks_in(*csv_ids(jobdeck, f"/history/export/?{query}&state={state}"))
        assert Counter(number for number, _ in exported) == {
            row.entry.number: row.matching_tasks or row.entry.task_count for row in rows
        }
