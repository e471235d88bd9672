"""Builds listings in which a batch's tasks that have never started are folded into ranges.

A factory is a cluster whose jobs the schedd makes (materialises) only as there is room for them.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from scheduler.adapters.htcondor.listing.jobs import job_id, read_job
from scheduler.adapters.htcondor.replies import Ad, Ads
from scheduler.adapters.htcondor.states import WAITING, JobStatus, has_started, held_word
from scheduler.model.indices import Indices
from scheduler.model.records import JobRecord, Listing
from scheduler.model.states import State

# These are values of JobFactoryPaused. A factory that runs has 0, and one that failed has -1.
FACTORY_HELD, FACTORY_DONE, FACTORY_REMOVED = 1, 2, 3
AT_ITS_LIMIT = "Earlier jobs of the batch have to start or end first"


def listing(factories: Ads, queue: Ads, history: Ads | None = None) -> Listing:
    """Build the listing. The ads were fetched in this order, so that no moving job is missed."""
    replies = (factories, queue, history or Ads())
    unreadable = [entry for each in replies for entry in each.unreadable]
    clusters: dict[int | None, dict[str, Ad]] = defaultdict(dict)
    # History has the newest first, and may have an id twice if the queue was ever reset.
    for ad in (*queue.readable, *reversed(history.readable if history else ())):
        if not (each_id := job_id(ad)):
            unreadable.append(f"A job without a full id, in cluster {ad.amount('ClusterId')}")
            continue
        known = clusters[ad.amount("ClusterId")]
        if each_id not in known or _submitted(ad) >= _submitted(known[each_id]):
            known[each_id] = ad

    factory_of = {ad.amount("ClusterId"): ad for ad in factories.readable}
    records = [
        record
        for cluster in dict.fromkeys([*clusters, *factory_of])
        if cluster is not None
        for record in _records(
            list(clusters[cluster].values()), factory_of.get(cluster), history is not None
        )
    ]
    return Listing(tuple(records), tuple(unreadable))


def wholly_in(queue: Ads) -> set[str]:
    """Return the clusters of which no job has left the queue."""
    counts: dict[tuple[int | None, int | None], int] = defaultdict(int)
    for ad in queue.readable:
        counts[ad.amount("ClusterId"), ad.amount("TotalSubmitProcs")] += 1
    return {str(cluster) for (cluster, size), count in counts.items() if count == size}


def lacking_jobs(queue: Ads, history: Ads, since: datetime | None) -> dict[str, datetime]:
    """Return the clusters of which history gave only some of the jobs, with their submit times.

    A cluster that was submitted before `since` is left out, as its early jobs were not asked for.
    """
    found = defaultdict(set)
    for ad in (*queue.readable, *history.readable):
        found[ad.amount("ClusterId")].add(_process(ad))
    lacking = {}
    for ad in history.readable:
        cluster, submitted_at = ad.amount("ClusterId"), ad.time("QDate")
        made = ad.amount("JobMaterializeNextProcId", "TotalSubmitProcs") or 1
        if not (cluster and submitted_at) or (since and submitted_at < since):
            continue
        if len(found[cluster]) < made:
            lacking[str(cluster)] = submitted_at
    return lacking


def has_ended(factory: Ad) -> bool:
    """Tell whether the factory makes no more jobs. It is listed until its last job has left."""
    return factory.integer("JobFactoryPaused") in (FACTORY_DONE, FACTORY_REMOVED)


def range_name(ad: Ad) -> str:
    """Name the range that has this task. The name is empty if the task has a record of its own."""
    if has_started(ad) or (ad.amount("TotalSubmitProcs") or 1) == 1:
        return ""
    if ad.integer("JobStatus") in WAITING:
        return "idle"
    if ad.integer("JobStatus") == JobStatus.HELD:
        return f"held-{ad.amount('HoldReasonCode') or 0}"
    return f"removed-{ad.amount('EnteredCurrentStatus') or 0}"


def _records(tasks: Sequence[Ad], factory: Ad | None, has_history: bool) -> Iterator[JobRecord]:
    groups: dict[str, list[Ad]] = defaultdict(list)
    for ad in tasks:
        if not (name := range_name(ad)):
            yield read_job(ad)
        # The queue alone has only some of those removed, and a final count must be right.
        elif has_history or ad.integer("JobStatus") != JobStatus.REMOVED:
            groups[name].append(ad)

    ranges = {
        name: _folded(name, min(ads, key=_process), _numbers(ads)) for name, ads in groups.items()
    }
    if unmade := _not_materialised(tasks, factory):
        name = unmade.id.partition(".")[2]
        made = _numbers(groups.get(name, ()))
        both = Indices.union([*made.ranges, *Indices.parse(unmade.indices).ranges])
        ranges[name] = replace(ranges.get(name, unmade), task_count=len(both), indices=str(both))
    yield from ranges.values()


def _not_materialised(tasks: Sequence[Ad], factory: Ad | None) -> JobRecord | None:
    # Once a factory is gone, its last job's ad in history still says how far it had come.
    ad = factory or max(tasks, key=lambda each: each.amount("JobMaterializeNextProcId") or 0)
    size, first = ad.amount("TotalSubmitProcs"), ad.amount("JobMaterializeNextProcId")
    if size is None or first is None:
        return None
    first = max([first, *(_process(each) + 1 for each in tasks)])
    if first >= size:
        return None
    # Jobs in the queue without a factory were submitted after the factories had been listed.
    is_over = has_ended(ad) if factory else all(read_job(each).state.is_final for each in tasks)
    name, state, word, reason = "idle", State.QUEUED, "Idle", ""
    if is_over:
        name, state, word = f"{first}-{size - 1}", State.CANCELLED, "Removed"
    elif paused := ad.integer("JobFactoryPaused"):
        # Its 1 is also the hold code for condor_hold, and 0 is the one for an unnamed fault.
        name, state, word = "paused", State.HELD, held_word(int(paused == FACTORY_HELD))
        reason = ad.text("JobMaterializePauseReason")
    elif first:
        state, reason = State.BLOCKED, AT_ITS_LIMIT
    return replace(
        _folded(name, ad, Indices((range(first, size),))),
        state=state,
        native_state=word,
        reason=reason,
        cause=None,
        exit_code=None,
        signal=None,
        restarts=0,
        nodes="",
        site="",
        started_at=None,
        ended_at=None,
        cpu_seconds=None,
        peak_memory_bytes=None,
    )


def _folded(name: str, example: Ad, tasks: Indices) -> JobRecord:
    job = read_job(example)
    # Removed tasks stay as they are, so their id can name them.
    range_id = f"{job.submission_id}.{f'[{tasks}]' if name.startswith('removed') else name}"
    return replace(job, id=range_id, is_range=True, task_count=len(tasks), indices=str(tasks))


def _numbers(ads: Sequence[Ad]) -> Indices:
    return Indices.union(range(number, number + 1) for number in map(_process, ads))


def _process(ad: Ad) -> int:
    return ad.amount("ProcId") or 0


def _submitted(ad: Ad) -> int:
    return ad.amount("QDate") or 0
