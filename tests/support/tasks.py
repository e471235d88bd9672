from scheduler.indices import Indices
from scheduler.requests import ChosenTasks


def chosen(*numbers, **earlier):
    """For `Submission.only_tasks`."""
    return ChosenTasks(Indices.of(numbers), **earlier)
