"""Finds jobs in My Jobs, in the queue and in History."""

import re

from django.db.models import Q

from jobs.active.access.viewer import Viewer
from jobs.active.lists import quick_search
from jobs.composer import selectors
from jobs.composer.models import Job, Run
from jobs.home.overview import rows
from jobs.home.overview.rows import JobRow
from jobs.home.search.results import Result


def find(viewer: Viewer, text: str, count: int) -> list[Result]:
    entries = quick_search.first_matches(viewer, text, count)
    # An entry of a job in My Jobs is shown as that job, which may have another name.
    own = selectors.jobs_of(viewer.user)
    keys = [each.key for each in entries if viewer.owns(each)]
    behind = list(own.filter(current_run__entry_key__in=keys)) if keys else []
    replaced = {each.current_run.entry_key for each in behind if each.current_run}
    found = [
        *(
            _result(rows.of_job(each), "My Jobs")
            for each in dict.fromkeys([*_named(viewer, text, count), *behind])
        ),
        *(
            _result(rows.of_entry(each), "" if viewer.owns(each) else each.user)
            for each in entries
            if each.key not in replaced
        ),
    ]
    return sorted(found, key=lambda each: each.rank(text))[:count]


def _named(viewer: Viewer, text: str, count: int) -> list[Job]:
    # SQLite's icontains ignores the case of ASCII letters only.
    has_words = Q(*(Q(name__iregex=re.escape(word)) for word in text.split()))
    with_id = Run.objects.filter(cluster__in=viewer.clusters, scheduler_id=text).values("job")
    return list(selectors.jobs_of(viewer.user).filter(has_words | Q(pk__in=with_id))[:count])


def _result(row: JobRow, whose: str) -> Result:
    detail = " · ".join(filter(None, [row.scheduler_id[:40], row.cluster_title, whose]))
    return Result(row.name, row.address, "cpu-chip", detail, job=row)
