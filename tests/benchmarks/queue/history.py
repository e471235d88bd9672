"""How long a viewer waits for a long History."""

import re
from pathlib import Path

from tests.benchmarks.queue.rig import Browser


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
