"""The report of an import, which counts what was imported and explains what was left out."""

from typing import Literal

from pydantic import BaseModel

from jobs.pages import non_utf8

MAX_NOTES = 200
MAX_CLUSTERS = 20

Kind = Literal["job", "template"]


class Counts(BaseModel):
    added: int = 0
    already_there: int = 0
    left_out: int = 0

    @property
    def total(self) -> int:
        return self.added + self.already_there + self.left_out


class Note(BaseModel):
    kind: Kind
    name: str
    is_added: bool
    text: str
    job_id: int | None = None


class Report(BaseModel):
    jobs: Counts = Counts()
    templates: Counts = Counts()
    jobs_found: int = 0
    jobs_repaired: int = 0  # These are among the jobs that were already there.
    # The jobs of these clusters went to the cluster that was imported from.
    unknown_clusters: list[str] = []
    notes: list[Note] = []  # The notes on what was left out come first.
    more_notes: int = 0

    def counts(self, kind: Kind) -> Counts:
        return self.jobs if kind == "job" else self.templates

    def add(self, kind: Kind, name: str, remark: str = "", job_id: int | None = None) -> None:
        self.counts(kind).added += 1
        if remark:
            self._note(kind, name, remark, True, job_id)

    def repair(self, name: str, remark: str, job_id: int) -> None:
        self.jobs_repaired += 1
        if remark:
            self._note("job", name, remark, True, job_id)

    def leave_out(self, kind: Kind, name: str, reason: str) -> None:
        self.counts(kind).left_out += 1
        self._note(kind, name, reason, False, None)

    def lacks_cluster(self, name: str) -> None:
        if len(self.unknown_clusters) < MAX_CLUSTERS:
            self.unknown_clusters.append(non_utf8.readable(name[:50]))

    def _note(self, kind: Kind, name: str, text: str, is_added: bool, job_id: int | None) -> None:
        name, text = non_utf8.readable(name[:200]), non_utf8.readable(text[:1000])
        self.notes.append(Note(kind=kind, name=name, is_added=is_added, text=text, job_id=job_id))
        self.notes.sort(key=lambda note: note.is_added)
        if len(self.notes) > MAX_NOTES:
            self.notes.pop()
            self.more_notes += 1
