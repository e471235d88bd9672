"""The names under which an earlier run's logs and results are kept: out.txt.run1-4711."""

import re

from jobs.composer.models import Run

RESULTS = "results"  # the folder that a form's $results is in
_SUFFIX = re.compile(r"\.run[0-9]+-[0-9]+$")


def suffix_of(run: Run) -> str:
    """With the scheduler's id, as several jobs may run in one directory."""
    number = re.search(r"(?<![A-Za-z0-9-])[0-9]+", run.scheduler_id)
    return f".run{run.number}-{number[0] if number else 0}"


def suffix_before(run: Run) -> str:
    """For results that `run` finds in its way, and that no run is known to have written."""
    return f".run0-{run.pk}"


def original_of(path: str) -> str:
    """The name that a kept file had. Any other name stays as it is."""
    return _SUFFIX.sub("", path)
