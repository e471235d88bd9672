"""The note that a user writes on a run."""

from jobs.composer.models import Run
from jobs.pages import changes, non_utf8
from scheduler.model.errors import Conflict, Refused

MAX_LENGTH = 2000


def save(run: Run, text: str, *, replacing: str | None = None) -> None:
    """Store the note. With `replacing`, refuse unless that is still the note that the run has."""
    text = _cleaned(text)
    if len(text) > MAX_LENGTH:
        raise Refused(f"A note has at most {MAX_LENGTH:,} characters, and this has {len(text):,}.")
    row = Run.objects.filter(pk=run.pk)
    expected = row if replacing is None else row.filter(note__in=[_cleaned(replacing), text])
    if not expected.update(note=text):
        raise Conflict(
            "The note was changed elsewhere after you opened it. Copy your text, and open the "
            "note again."
        )
    run.note = text
    changes.announce(changes.JOBS, user=run.job.owner_id)


def _cleaned(text: str) -> str:
    return non_utf8.readable(text).replace("\r\n", "\n").strip()
