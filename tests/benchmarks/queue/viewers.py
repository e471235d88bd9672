"""How long many viewers wait, while polls go on."""

import asyncio
import base64
import json
import random
import statistics
from concurrent.futures import ThreadPoolExecutor
from itertools import cycle
from pathlib import Path

from tests.benchmarks.queue.busy_queue import GROUPS
from tests.benchmarks.queue.long_queue import DEFAULT_PAGES
from tests.benchmarks.queue.rig import SiteRig
from tests.benchmarks.queue.tabs import Outcomes, Tab

RUN_SECONDS = 60
SITE_RUNS = 3
PERSONAL_TABS = 200
ARRIVALS_A_SECOND = 12


def measure_crowd(figures, rig, queue):
    if isinstance(rig, SiteRig):
        crowd, runs = _site_users(rig), SITE_RUNS
    else:
        crowd, runs = [rig.credentials] * PERSONAL_TABS, 1
    with queue.changing(rig), ThreadPoolExecutor() as other:  # Playwright has this thread's loop.
        other.submit(asyncio.run, _measure(figures, rig, crowd, runs)).result()


def _site_users(rig):
    """Sign the users in, at nginx and at the portal, and return the headers of each."""
    file = rig.bin / "cookies.json"
    rig.run_in_portal(Path(__file__).with_name("site_users.py"), GROUPS=GROUPS, FILE=str(file))
    with rig.passwords_file.open("a") as passwords:
        passwords.writelines(f"{name}:{{PLAIN}}secret\n" for name in GROUPS)
    return [
        {"Cookie": cookie, "Authorization": f"Basic {_base64(f'{name}:secret')}"}
        for name, cookie in json.loads(file.read_text()).items()
    ]


def _base64(text):
    return base64.b64encode(text.encode()).decode()


async def _measure(figures, rig, crowd, runs):
    outcomes = Outcomes()
    random.Random(1).shuffle(crowd)
    first, *others = (
        Tab(rig, path, credentials, outcomes)
        for credentials, path in zip(crowd, cycle(DEFAULT_PAGES.values()), strict=False)
    )
    tabs = [asyncio.create_task(first.stay_open())]
    alone = await _run(rig, outcomes)
    for tab in others:
        tabs.append(asyncio.create_task(tab.stay_open()))
        await asyncio.sleep(1 / ARRIVALS_A_SECOND)
    for number in range(1, runs + 1):
        together = await _run(rig, outcomes)
        times, errors = outcomes.seconds, outcomes.errors
        figures.add(f"{len(crowd):,} viewers, run {number}: median", statistics.median(times), "ms")
        figures.add("  95th percentile", statistics.quantiles(times, n=20)[-1], "ms", 0.25)
        figures.add("  refreshes a second", len(times) / RUN_SECONDS, "")
        figures.add("  those that brought a list", 100 * outcomes.drawn / len(times), "%")
        figures.add(f"  errors {errors[:1] or ''}", len(errors), "", 0)
        # One more poll may fit into a run, and one more look at the nodes, which runs sinfo twice.
        extra = max((together - alone).values(), default=0)
        figures.add("  most runs of a command beyond one viewer's", extra, "", 2)
        print(f"      one viewer: {dict(alone)}; all: {dict(together)}")
    for tab in tabs:
        tab.cancel()
    await asyncio.wait(tabs)


async def _run(rig, outcomes):
    """Collect the refreshes of one run, and return the scheduler's commands. Errors add up."""
    outcomes.seconds, outcomes.drawn = [], 0
    commands, revision = rig.commands(), rig.status("revision")
    await asyncio.sleep(RUN_SECONDS)
    assert rig.status("revision") >= revision + 2, rig.status("problem")
    return rig.commands() - commands
