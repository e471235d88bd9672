"""Pages and polls on a long queue of real Slurm, against S, the time of one plain listing.

Run: make bench, or make bench JOBS=50000
"""

import re
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import cycle, islice

import pytest

from scheduler.adapters.slurm.listing.squeue import COLUMNS
from tests.benchmarks.queue.history import measure_long_lists
from tests.benchmarks.queue.long_queue import DEFAULT_PAGES, JOBS, change_two_percent, changes
from tests.benchmarks.queue.pages import first_visit, measure_pages
from tests.benchmarks.queue.polls import measure_polls
from tests.benchmarks.queue.rig import Browser, Figures, PersonalRig, SiteRig
from tests.benchmarks.queue.viewers import measure_crowd

JUDGED_FROM = 50_000  # the targets are shares of S, which shrinks with the queue
ACCOUNTS = {"root": "chem", "ada": "chem", "ben": "chem", "cy": "bio"}
FIFTEEN = "JobID,Name,UserName,GroupName,Account,Partition,State,Reason,NodeList,NumNodes,NumCPUs"
FIFTEEN += ",TimeLimit,SubmitTime,StartTime,WorkDir"


@pytest.fixture(scope="module")
def ids(slurm):
    def load(user):
        submit = f"sbatch --hold -A {ACCOUNTS[user]} -J run-$i -o /dev/null --wrap true"
        for _ in range(JOBS // len(ACCOUNTS) // 500):
            slurm.run(user, "bash", "-ec", f"for i in $(seq 500); do {submit}; done")

    def listed():
        return slurm.run("root", "squeue", "--noheader", "--format=%i").split()

    if not listed():
        slurm.run("root", "sacctmgr", "-i", "add", "user", "root", "account=chem")
        with ThreadPoolExecutor() as pool:
            list(pool.map(load, ACCOUNTS))
    found = listed()
    assert len(found) == JOBS, "JOBS must be a multiple of 2,000"
    return found


@pytest.fixture(params=["sqlite", "postgresql"])
def rig(request, ids, slurm, tmp_path):
    directory = slurm.directory / f"bin-{time.monotonic_ns()}"
    with ExitStack() as stack:
        if request.param == "sqlite":
            yield PersonalRig(stack, tmp_path, directory, slurm)
        else:
            yield SiteRig(stack, tmp_path, directory, slurm, request.getfixturevalue("postgres"))


def time_listing(slurm):
    durations = []
    for _ in range(7):
        started = time.perf_counter()
        fields = ",".join(f"{name}:|" for name in FIFTEEN.split(","))
        slurm.run("root", "squeue", "--all", "--noheader", f"--Format={fields}")
        durations.append(time.perf_counter() - started)
    return statistics.median(durations)


def test_real_queue(rig, slurm, ids, open_page):
    figures = Figures(f"{JOBS:,} jobs on {rig.title}", is_judged=JOBS >= JUDGED_FROM)
    s = time_listing(slurm)
    figures.add("S", s, "s")
    measure_polls(figures, rig, slurm, ids, s)
    with rig.no_polls():
        measure_pages(figures, rig, s)
        size, addresses = first_visit(rig, open_page)
    figures.add("First visit to Active Jobs", size, "kB", 150e3)
    assert not re.search(r"plotly|/ace\b", addresses)
    measure_crowd(figures, rig, slurm, ids)
    measure_long_lists(figures, rig, s)
    polls = [rig.poll_after(lambda: change_two_percent(slurm, ids)) for _ in range(3)]
    seconds = statistics.median(each[0] for each in polls)
    figures.add("A poll with 2% changed, beside that History", seconds, "s", 3 * s)
    if isinstance(rig, SiteRig):
        figures.add("The most database connections of a process", rig.most_connections(), "", 10)
    assert not figures.missed


def test_replayed_queue_ten_times_as_long(rig, slurm):
    figures = Figures(
        f"A replayed listing of {JOBS:,} and {10 * JOBS:,} jobs on {rig.title}",
        is_judged=JOBS >= JUDGED_FROM,
    )
    layout = "--Format=" + ",".join(f"{name}:\t" for name in COLUMNS)
    real = slurm.run("root", "env", "SLURM_TIME_FORMAT=%s", "squeue", "-h", "--noconvert", layout)
    rows = [line.removesuffix("\t").partition("\t")[2] for line in real.splitlines()]

    def replay(length):
        mark = next(changes)
        with (rig.bin / "replay").open("w") as file:
            for number, row in enumerate(islice(cycle(rows), length), 1):
                file.write(f"{number}\t{row}{mark if number % 50 == 0 else ''}\n")

    def measure(length, limits):
        rig.poll_after(lambda: replay(length))
        polls = [rig.poll_after(lambda: replay(length)) for _ in range(3)]
        times, memory, _ = zip(*polls, strict=True)
        print(f"      polls: {', '.join(f'{each:.2f}' for each in times)} s")
        seconds = statistics.median(times)
        found = {"poll": (seconds, "s", 10), "worker's memory": (max(memory), "MB", 10)}
        with rig.no_polls():
            browser = Browser(rig)
            assert f"All {length:,}" in browser.text(DEFAULT_PAGES["all"])
            found |= {name: (browser.median(path), "ms", 3) for name, path in DEFAULT_PAGES.items()}
            for name, (value, unit, _) in found.items():
                figures.add(f"{length:,}: {name}", value, unit, limits.get(name))
        return {name: value * growth for name, (value, _, growth) in found.items()}

    replay(JOBS)
    rig.first_poll()
    measure(10 * JOBS, measure(JOBS, {}))
    assert not figures.missed
