"""The portal's own share of a poll while thousands of the queue's jobs are runs of My Jobs.

Run: pytest -s tests/benchmarks/many_runs.py
"""

import statistics
import time

from jobs.composer.models import Run
from tests.jobs.active import scripted
from tests.jobs.composer.runs.test_many_runs import accepted_runs

RUNS = 5000
IDS = range(1, RUNS + 1)


def test_polls(jobdeck, monkeypatch):
    oakley = scripted.install(jobdeck, monkeypatch)["oakley"]

    def poll(state, ids):
        for each in ids:
            oakley.queue[each - 1] = scripted.job(each, state)
        started = time.perf_counter()
        jobdeck.poll()
        seconds = time.perf_counter() - started
        assert Run.objects.filter(state=state).count() >= len(ids)
        return seconds

    accepted_runs(jobdeck, IDS)
    oakley.queue = [None] * RUNS
    figures = {
        "all new": poll("held", IDS),
        "nothing changed": statistics.median(poll("held", []) for _ in range(3)),
        "2% changed": statistics.median(
            poll(state, IDS[::50]) for state in ("queued", "running", "suspended")
        ),
        "all ended": poll("cancelled", IDS),
    }
    print(f"\nA poll with {RUNS:,} runs:", ", ".join(f"{k} {v:.2f} s" for k, v in figures.items()))
