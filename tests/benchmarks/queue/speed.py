"""Pages and polls on a long queue of real Slurm, against S, the time of one plain listing.

Run: make bench, or make bench JOBS=50000
"""

import os
import re
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count, cycle, islice
from pathlib import Path

import pytest

from jobs.active.lists import columns
from scheduler.adapters.slurm.listing.squeue import COLUMNS
from tests.benchmarks.queue.rig import Browser, Figures, PersonalRig, SiteRig, crowd

JOBS = int(os.environ.get("JOBDECK_TEST_JOBS", "10000"))
JUDGED_FROM = 50_000  # the targets are shares of S, which shrinks with the queue
ACCOUNTS = {"root": "chem", "ada": "chem", "ben": "chem", "cy": "bio"}
FIFTEEN = "JobID,Name,UserName,GroupName,Account,Partition,State,Reason,NodeList,NumNodes,NumCPUs"
FIFTEEN += ",TimeLimit,SubmitTime,StartTime,WorkDir"
DEFAULT_PAGES = {
    "yours": "/active/",
    "group": "/active/?scope=group",
    "all": "/active/?scope=all",
    "by state": "/active/?scope=all&state=held",
}
CROWD_SECONDS = 60
changes = count(61)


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


def change_two_percent(slurm, ids):
    some = ",".join(ids[::50])
    slurm.run("root", "scontrol", "update", f"JobId={some}", f"TimeLimit={next(changes)}")


def first_visit(rig, open_page):
    """The bytes and the addresses of what Chromium loads with an empty cache."""
    page = open_page("about:blank", extra_http_headers=rig.credentials, ignore_https_errors=True)
    cookies = [each.split("=", 1) for each in rig.credentials["Cookie"].split("; ")]
    page.context.add_cookies([{"name": k, "value": v, "url": rig.address} for k, v in cookies])
    page.goto(f"{rig.address}/active/?scope=all")
    assert page.locator("#entries tbody").count() == 50
    loaded = page.evaluate("performance.getEntries().map((e) => [e.name, e.transferSize ?? 0])")
    page.close()
    return sum(size for _, size in loaded), " ".join(name for name, _ in loaded)


def measure_polls(figures, rig, slurm, ids, s):
    figures.add("The first poll", rig.first_poll()[0], "s", 15 * s)
    assert f"All {JOBS:,}" in Browser(rig).text(DEFAULT_PAGES["all"])
    polls = [rig.poll_after(lambda: change_two_percent(slurm, ids)) for _ in range(3)]
    latest = "SELECT max(changed_at) FROM active_queueentry"
    written = rig.query(f"SELECT count(*) FROM active_queueentry WHERE changed_at = ({latest})")
    assert written == [(JOBS // 50,)]
    seconds, memory, lock = zip(*polls, strict=True)
    figures.add("A poll with 2% changed", statistics.median(seconds), "s", 3 * s)
    figures.add("  the worker's peak memory", max(memory), "MB", 300e6)
    figures.add("  the longest write lock", max(lock), "ms", 0.5)


def measure_pages(figures, rig, s):
    browser, everyone = Browser(rig), DEFAULT_PAGES["all"]
    for name, path in DEFAULT_PAGES.items():
        figures.add(f"Active Jobs: {name}", browser.median(path), "ms", s / 20)
    searches = [f"q={words}" for words in ("run-77", "ben+run-4", "nothing", "run", "123")]
    sorts = [f"sort={sign}{name}" for name in columns.COLUMNS for sign in ("", "-")]
    pages = [f"{sort}&page={JOBS // 50}" for sort in ("sort=-id", "sort=name", "sort=time")]
    for name, queries in (("search", searches), ("sort", sorts), ("last page", pages)):
        seconds, query = max((browser.median(f"{everyone}&{each}", 3), each) for each in queries)
        figures.add(f"The slowest {name} ({query})", seconds, "ms", s / 6)
    unseen = [browser.get(f"{everyone}&page={number}").seconds for number in range(10, 25)]
    figures.add("A page of rows never shown before", statistics.median(unseen), "ms")
    version = browser.refresh(everyone).headers["ETag"]
    refreshes = [browser.refresh(everyone, version) for _ in range(25)]
    unchanged = [each for each in refreshes if each.status == 304] or refreshes
    median = statistics.median(each.seconds for each in unchanged)
    figures.add("A refresh when nothing changed", median, "ms", s / 100)
    figures.add("  its size, with headers", unchanged[0].size, "kB", 1000)


def measure_crowd(figures, rig, slurm, ids):
    def with_viewers(number):
        stop = threading.Event()

        def keep_changing():
            while not stop.wait(10):
                change_two_percent(slurm, ids)

        paths = list(islice(cycle(DEFAULT_PAGES.values()), number))
        if isinstance(rig, SiteRig):  # its viewers are different users, who share no drawn page
            paths = [f"{path}{'&' if '?' in path else '?'}as={n}" for n, path in enumerate(paths)]
        # Both begin at the same point between polls, and between the rarer looks at the nodes.
        forget = "UPDATE clusters_clusterstatus SET inventory_at = NULL, outlook_at = NULL"
        rig.poll_after(lambda: rig.query(forget))
        rig.wait_until_idle()
        changing = threading.Thread(target=keep_changing)
        changing.start()
        commands, revision = rig.commands(), rig.status("revision")
        times, failures = crowd(rig, paths, CROWD_SECONDS)
        stop.set()
        changing.join()
        assert rig.status("revision") > revision
        return times, failures, rig.commands() - commands

    *_, alone = with_viewers(1)
    times, failures, together = with_viewers(200)
    figures.add("200 viewers: median", statistics.median(times), "ms")
    figures.add("  95th percentile", statistics.quantiles(times, n=20)[-1], "ms", 0.25)
    figures.add(f"  errors in {len(times):,} requests", len(failures), "", 0)
    figures.add("  scheduler commands, against one viewer's", together.total(), "", alone.total())
    print(f"      one viewer: {dict(alone)}; 200: {dict(together)}")


def measure_long_lists(figures, rig, s):
    with rig.no_polls():
        filling = Path(__file__).with_name("filling.py")
        rig.run_in_portal(filling, USER=rig.user, JOBS=5000, ENTRIES=1_000_000)
        browser = Browser(rig)
        assert "of 5,000" in browser.text("/jobs/")
        assert re.search(r"All 1,00\d,\d{3}", browser.text("/history/?scope=all"))
        figures.add("My Jobs with 5,000 jobs", browser.median("/jobs/"), "ms", s / 10)
        figures.add("  a search", browser.median("/jobs/?q=77", 5), "ms", s / 10)
        views = ("scope=mine", "scope=group", "scope=all", "scope=all&state=failed")
        for query in (*views, "scope=all&page=20000"):
            seconds = browser.median(f"/history/?{query}", 7)
            figures.add(f"History with 1,000,000: {query}", seconds, "ms", s / 4)
        for query in ("q=model-70", "scope=all&q=model-70", "scope=all&sort=name"):
            figures.add(f"  {query}", browser.median(f"/history/?{query}", 3), "ms")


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
