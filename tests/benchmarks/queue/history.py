"""How long a viewer waits for a long History, and an admin for the report on it."""

import re
import statistics
from copy import copy
from pathlib import Path

import httpx

from jobs.active.lists.columns import COLUMNS
from jobs.pages.date_ranges import DAY, today
from tests.benchmarks.queue.pages import time_in_turn
from tests.benchmarks.queue.rig import Browser, SiteRig
from tests.support.servers.sshd import PASSWORDS
from tests.support.waiting import wait_for

ENTRIES = 1_000_000
SCOPES = ("mine", "group", "all")
SEARCHES = {
    "a rare word": "zeolite77",
    "a node": "node1234",
    "an id": "14000321",
    "several words": "relax+water+12",
    "no match": "nowhere",
    "a word in 3% of the jobs": "model",
    "a word in most jobs": "node",
    "two characters": "md",
}
BROAD_SEARCHES = ("a word in most jobs", "two characters")
TARGET_SECONDS, REPORT_TARGET_SECONDS = 0.1, 0.3


def measure_long_lists(figures, rig, s):
    with rig.no_polls():
        filling = Path(__file__).with_name("filling.py")
        rig.run_in_portal(filling, USER=rig.user, JOBS=5000, ENTRIES=ENTRIES)
        browser = Browser(rig)
        assert "of 5,000" in browser.text("/jobs/")
        figures.add("My Jobs with 5,000 jobs", browser.median("/jobs/"), "ms", s / 10)
        figures.add("  a search", browser.median("/jobs/?q=77", 5), "ms", s / 10)


def measure_history(figures, rig):
    """Time whole pages while polls go on. Unlike a refresh, a page is never taken from a cache."""

    def add_slowest(name, queries, target=TARGET_SECONDS):
        times = time_in_turn(rig, [f"/history/?{each}" for each in queries], 5)
        seconds, path = max((statistics.median(each), path) for path, each in times.items())
        figures.add(f"  {name} ({path.partition('?')[2]})", seconds, "ms", target)

    listed = re.search(r"All ([\d,]+)", Browser(rig).text("/history/?scope=all"))[1]
    print(f"  History with {ENTRIES:,} jobs and tasks, in {listed} rows")
    assert int(listed.replace(",", "")) > 0.8 * ENTRIES
    week = f"from={today() - 80 * DAY}&to={today() - 74 * DAY}"
    add_slowest("a past week", [f"scope={scope}&{week}" for scope in SCOPES], target=None)
    add_slowest("a view", ["scope=all&state=failed", "scope=all&page=20000"])
    sorts = [sign + name for name, each in COLUMNS.items() if each.in_history for sign in ("", "-")]
    for scope in SCOPES:
        add_slowest("the slowest sort", [f"scope={scope}&sort={each}" for each in sorts])
    for name, words in SEARCHES.items():
        for scope in SCOPES:
            add_slowest(name, [f"scope={scope}&q={words}"])
    for name in BROAD_SEARCHES:  # With a page's number, the counts are not left to a refresh.
        add_slowest(f"{name}, counted", [f"scope=all&page=1&q={SEARCHES[name]}"], target=None)
    add_slowest("two characters that no job has", ["scope=all&q=zq"], target=None)


def measure_report(figures, rig):
    browser, path = admin_browser(rig), "/clusters/oakley/report/"
    daily_usage = Path(__file__).with_name("daily_usage.py")
    for days, source in ((0, "own records"), (366, "accounting")):
        rig.run_in_portal(daily_usage, DAYS=days)
        wait_for(lambda: browser.get(path).status == 200)
        assert re.search(r"user\d+ [\d,]+ [\d,.]+ \d+%", browser.text(path)) or days
        assert ("own records" in browser.text(path)) != bool(days)
        week, year = browser.median(path, 7), browser.median("/hours/?scope=all", 3)
        figures.add(
            f"The admins' report for a week, by {source}", week, "ms", REPORT_TARGET_SECONDS
        )
        figures.add("  everyone's hours for a year", year, "ms", None)


def admin_browser(rig):
    if not isinstance(rig, SiteRig):
        return Browser(rig)
    rig, login = copy(rig), httpx.BasicAuth("cy", PASSWORDS["cy"])
    request = next(login.auth_flow(httpx.Request("GET", rig.address)))
    rig.credentials = {"Authorization": request.headers["Authorization"]}
    rig._sign_in(rig.address, auth=login, verify=rig.trust)
    return Browser(rig)
