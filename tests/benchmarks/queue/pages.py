"""How long one viewer waits for a list."""

import statistics
import threading
import time
from contextlib import contextmanager

from jobs.active.lists import columns
from tests.benchmarks.queue.long_queue import DEFAULT_PAGES, JOBS, change_two_percent
from tests.benchmarks.queue.rig import POLL_SECONDS, Browser

PAUSE_SECONDS = 0.05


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


@contextmanager
def changing_queue(slurm, ids):
    """Change 2% of the jobs about as often as they are polled."""
    has_ended = threading.Event()

    def keep_changing():
        change_two_percent(slurm, ids)
        while not has_ended.wait(POLL_SECONDS):
            change_two_percent(slurm, ids)

    changer = threading.Thread(target=keep_changing)
    changer.start()
    try:
        yield
    finally:
        has_ended.set()
        changer.join()


def time_in_turn(rig, paths, rounds, *, as_first=False):
    """Ask for the paths in turn, so that each meets the polls alike. Return each one's times.

    With `as_first`, each request is the first after a change, so no earlier one has read its rows.
    """
    browser, times = Browser(rig), {path: [] for path in paths}
    for path in [*paths] * rounds:
        if as_first:
            rig.query("UPDATE clusters_clusterstatus SET revision = revision + 1")
        headers = {"Authorization": rig.bearer} if path.startswith("/api/") else {}
        response = browser.get(path, **headers)
        assert response.status == 200, path
        times[path].append(response.seconds)
        time.sleep(PAUSE_SECONDS)
    return times


def measure_pages(figures, rig, s):
    browser, everyone = Browser(rig), DEFAULT_PAGES["all"]
    targets = {
        f"Active Jobs: {name}": (path, 0.015 if path == everyone else s / 20)
        for name, path in DEFAULT_PAGES.items()
    }
    for scope in ("mine", "all"):
        path = f"/api/v1/queue?limit=50&scope={scope}"
        targets[f"50 entries from GET queue: {scope}"] = (path, s / 40)
    revision = rig.status("revision")
    times = time_in_turn(rig, [path for path, _ in targets.values()], rounds=100)
    assert rig.status("revision") >= revision + 2, "Polls must go on."
    for name, (path, target) in targets.items():
        figures.add(name, statistics.median(times[path]), "ms", target)
        figures.add("  95th percentile", statistics.quantiles(times[path], n=20)[-1], "ms")
    times = time_in_turn(rig, [everyone], rounds=50, as_first=True)
    figures.add("All jobs, as the first after a change", statistics.median(times[everyone]), "ms")
    searches = [f"q={words}" for words in ("run-77", "ben+run-4", "nothing", "run", "123")]
    sorts = [f"sort={sign}{name}" for name in columns.COLUMNS for sign in ("", "-")]
    pages = [f"{sort}&page={JOBS // 50}" for sort in ("sort=-id", "sort=name", "sort=time")]
    paths = {query: f"{everyone}&{query}" for query in (*searches, *sorts, *pages)}
    times = time_in_turn(rig, paths.values(), rounds=5, as_first=True)
    for name, queries in (("search", searches), ("sort", sorts), ("last page", pages)):
        seconds, query = max((statistics.median(times[paths[each]]), each) for each in queries)
        figures.add(f"The slowest {name} ({query})", seconds, "ms", s / 6)
    unseen = [browser.get(f"{everyone}&page={number}").seconds for number in range(10, 25)]
    figures.add("A page of rows never shown before", statistics.median(unseen), "ms")
    version, refreshes = "", []
    for _ in range(25):
        refreshes.append(browser.refresh(everyone, version))
        version = refreshes[-1].headers.get("ETag", version)
    unchanged = [each for each in refreshes if each.status == 304] or refreshes
    median = statistics.median(each.seconds for each in unchanged)
    figures.add("A refresh when nothing changed", median, "ms", s / 100)
    figures.add("  its size, with headers", unchanged[0].size, "kB", 1000)
