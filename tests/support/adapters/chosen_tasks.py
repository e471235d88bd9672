"""Chooses the tasks of an array that a submission runs."""

from scheduler.model.indices import Indices
from scheduler.model.requests import ChosenTasks


def chosen(*numbers, **earlier):
    """For `Submission.only_tasks`."""
    return ChosenTasks(Indices.of(numbers), **earlier)
