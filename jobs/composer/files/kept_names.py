"""The names under which an earlier run's logs and results are kept, such as out.txt.run1-4711."""

import re

from jobs.composer.models import Run

RESULTS = "results"  # A form's $results is this folder, or lies in it.
_SUFFIX = re.compile(r"\.run[0-9]+-[0-9]+$")


def suffix_of(run: Run) -> str:
    """Return the suffix for the run's kept files.

    It includes the scheduler's id, because several jobs may run in one directory.
    """
    number = re.search(r"(?<![A-Za-z0-9-])[0-9]+", run.scheduler_id)
    return f".run{run.number}-{number[0] if number else 0}"


def suffix_before(run: Run) -> str:
    """Return the suffix for results that `run` would overwrite and that belong to no known run."""
    return f".run0-{run.pk}"


def original_of(path: str) -> str:
    """Return the name that a kept file had before. Any other name is returned unchanged."""
    return _SUFFIX.sub("", path)
