"""The names under which an earlier run's logs and results are kept, such as out.txt.run1-4711."""

import posixpath
import re

from jobs.composer.models import Run

RESULTS = "results"  # A form's $results is this folder, or lies in it.
# In a git repository, logs are kept in a folder of this name beside them, which git ignores.
KEPT_LOGS = "earlier-logs"
_SUFFIX = re.compile(r"\.run[0-9]+-[0-9]+$")


def suffix_of(run: Run) -> str:
    """Return the suffix for the run's kept files.

    It includes the scheduler's id, because several jobs may run in one directory.
    """
    number = re.search(r"(?<![A-Za-z0-9-])[0-9]+", run.scheduler_id)
    return f".run{run.number}-{number[0] if number else 0}"


def suffix_of_node(run_number: int | str, job_id: str) -> str:
    """Return the suffix for the kept output of a DAG's node, which has the id of the node's job."""
    return f".run{run_number}-{job_id}"


def suffix_before(run: Run) -> str:
    """Return the suffix for results that `run` would overwrite and that belong to no known run."""
    return f".run0-{run.pk}"


def in_kept_folder(path: str) -> str:
    parent, name = posixpath.split(path)
    return posixpath.join(parent, KEPT_LOGS, name)


def original_of(path: str) -> str:
    """Return the name that a kept file had before. Any other name is returned unchanged."""
    if (original := _SUFFIX.sub("", path)) == path:
        return path
    parent, name = posixpath.split(original)
    is_in_folder = posixpath.basename(parent) == KEPT_LOGS
    return posixpath.join(posixpath.dirname(parent), name) if is_in_folder else original
