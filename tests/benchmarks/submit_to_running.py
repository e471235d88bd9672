"""From the click on Submit until the page says Running, on the built-in queue.

Run: pytest -s tests/benchmarks/submit_to_running.py
"""

import statistics
import time

from tests.support.portals.personal import LOCAL_CONFIG

REPEATS = 10
TARGET_SECONDS = 2
# Checked at every frame. Playwright's `expect` waits up to a second between looks.
IS_RUNNING = "() => document.querySelector('#job-state .state-running')"


def test_running_is_on_screen_within_two_seconds(start_portal, open_page):
    portal = start_portal(config=LOCAL_CONFIG)
    page = open_page(portal.link)
    durations = []
    for _ in range(REPEATS):
        job = portal.api.new_job("sleep 900")
        page.goto(f"{portal.address}/jobs/{job['id']}/")
        started = time.perf_counter()
        page.get_by_role("button", name="Submit").click()
        page.wait_for_function(IS_RUNNING)
        durations.append(time.perf_counter() - started)
        portal.api.call("POST", f"jobs/{job['id']}/stop")
        portal.api.wait_for_state(job, "cancelled")

    median, longest = statistics.median(durations), max(durations)
    print(f"\nSubmit to Running, {REPEATS} times: median {median:.2f} s, max {longest:.2f} s")
    assert longest < TARGET_SECONDS
