"""Guesses from their names which of a template's files may be its job script."""

from collections.abc import Iterable

SCHEDULERS_SUFFIXES = (".sbatch", ".slurm", ".sub", ".submit", ".sge", ".lsf", ".bsub", ".ll")


def in_template(file_names: Iterable[str]) -> list[str]:
    """Return a template's scripts, led by the one that Open OnDemand would choose.

    OnDemand knows only .pbs and .sh. Names with the same suffix stay in the order given.
    """
    visible, suffixes = _visible(file_names), (".pbs", ".sh", *SCHEDULERS_SUFFIXES)
    return [name for end in suffixes for name in visible if name.lower().endswith(end)]


def _visible(file_names: Iterable[str]) -> list[str]:
    # macOS leaves files such as ._job.sh, which are not scripts.
    return [name for name in file_names if not name.startswith(".")]
