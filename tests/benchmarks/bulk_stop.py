"""Stopping 1,000 jobs on real Slurm from the page, against scancel with as many ids.

Run: pytest -s tests/benchmarks/bulk_stop.py
"""

import statistics
import time

from tests.support.portals.personal import slurm_config
from tests.support.waiting import wait_for

JOBS = 1000
REPEATS = 3
# Checked at every frame.
IS_DONE = (
    f"() => document.querySelector('#outcome')?.innerText.includes('{JOBS:,} of {JOBS:,} stopped.')"
)


def load(slurm):
    loop = f"for i in $(seq {JOBS}); do sbatch --parsable --hold -o /dev/null --wrap true; done"
    return slurm.run("root", "bash", "-c", loop).split()


def test_at_most_twice_scancel_and_two_seconds(slurm, start_portal, open_page):
    portal = start_portal(config=slurm_config(slurm))
    page = open_page(portal.link)
    plain, clicked = [], []
    for _ in range(REPEATS):
        ids = load(slurm)
        started = time.perf_counter()
        slurm.run("root", "scancel", *ids)
        plain.append(time.perf_counter() - started)
        wait_for(lambda: portal.api.call("GET", "queue?limit=1")["count"] == 0)

        load(slurm)
        wait_for(lambda: portal.api.call("GET", "queue?limit=1")["count"] == JOBS)
        page.goto(f"{portal.address}/active/")
        page.get_by_text("Act on jobs").click()
        page.get_by_role("button", name="Stop…").click()
        button = page.get_by_role("button", name=f"Stop {JOBS:,} jobs")
        button.wait_for()
        started = time.perf_counter()
        button.click()
        page.wait_for_function(IS_DONE)
        clicked.append(time.perf_counter() - started)
        assert not slurm.run("root", "squeue", "--noheader", "--states=pending")
        page.goto("about:blank")

    scancel, portal_seconds = statistics.median(plain), statistics.median(clicked)
    print(f"\nStopping {JOBS:,} jobs, medians of {REPEATS}: scancel {scancel:.2f} s, ", end="")
    print(f"from the click to the report {portal_seconds:.2f} s")
    assert portal_seconds <= 2 * scancel + 2
