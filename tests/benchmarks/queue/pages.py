"""How long one viewer waits for a list."""

import statistics

from jobs.active.lists import columns
from tests.benchmarks.queue.long_queue import DEFAULT_PAGES, JOBS
from tests.benchmarks.queue.rig import Browser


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
