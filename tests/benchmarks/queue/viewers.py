"""How long many viewers wait, while polls go on."""

import http.client
import statistics
import threading
import time
from itertools import cycle, islice

from tests.benchmarks.queue.long_queue import DEFAULT_PAGES, change_two_percent
from tests.benchmarks.queue.rig import Browser, SiteRig

CROWD_SECONDS = 60


def crowd(rig, paths, seconds, every=5):
    """A viewer for each path refreshes it, as the page does. Returns times and failures."""
    end = time.monotonic() + seconds  # arriving counts, so that any crowd stays equally long
    times, failures = [], []
    browsers = [Browser(rig) for _ in paths]
    versions = [
        each.refresh(path).headers["ETag"] for each, path in zip(browsers, paths, strict=True)
    ]

    def view(number):
        due = time.monotonic() + every * number / len(paths)
        while due < end:
            time.sleep(max(due - time.monotonic(), 0))
            due += every
            try:
                response = browsers[number].refresh(paths[number], versions[number])
            except (OSError, http.client.HTTPException) as problem:
                failures.append(problem)
                continue
            times.append(response.seconds)
            versions[number] = response.headers.get("ETag", versions[number])
            if response.status not in (200, 304):
                failures.append(response.status)

    threads = [threading.Thread(target=view, args=[number]) for number in range(len(paths))]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    time.sleep(max(end - time.monotonic(), 0))
    return times, failures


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
