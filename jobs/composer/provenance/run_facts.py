"""Collects what is known of one run, for its page, for a comparison and for the API."""

from dataclasses import dataclass
from functools import cached_property

from django.utils import timezone

from jobs.composer.arrays import job_tasks
from jobs.composer.models import CodeRecord, Run
from jobs.composer.options.fields import OptionFields
from jobs.composer.provenance import code_changes, code_records, produced_files
from jobs.composer.provenance.code_changes import FileDiff
from scheduler.checks.analysis.named_software import Software, SoftwareKind
from scheduler.in_job.legs import Ending
from scheduler.snapshots.model import Contents, Snapshot
from scheduler.workspace.folder import is_within


@dataclass(frozen=True)
class RunFacts:
    run: Run

    @cached_property
    def record(self) -> CodeRecord | None:
        return code_records.record_of(self.run)

    @cached_property
    def snapshot(self) -> Snapshot | None:
        return code_records.snapshot_in(self.record)

    @cached_property
    def contents(self) -> Contents:
        return code_records.contents_of(self.run, self.snapshot.digests if self.snapshot else ())

    @property
    def problems(self) -> list[str]:
        """The sentences that say what could not be recorded of the code."""
        if self.snapshot is None:
            return [code_records.why_no_snapshot(self.run, self.record)]
        problems = list(self.snapshot.problems)
        if count := self.snapshot.unlisted_count:
            problems.append(f"{count:,} more files were past the limit, and are not recorded.")
        return problems

    @property
    def submodules(self) -> list[tuple[str, str]]:
        return sorted(self.snapshot.submodules.items()) if self.snapshot else []

    @cached_property
    def changes(self) -> list[FileDiff]:
        """The files that differed from the commit. Without a commit, these are all the files."""
        return code_changes.as_diffs(self.snapshot.files, self.contents) if self.snapshot else []

    @cached_property
    def software(self) -> list[Software]:
        return code_records.software_of(self.run, self.record)

    @property
    def software_by_kind(self) -> dict[SoftwareKind, list[str]]:
        names: dict[SoftwareKind, list[str]] = {}
        for each in self.software:
            names.setdefault(each.kind, []).append(each.name)
        return names

    @cached_property
    def options(self) -> dict[str, str]:
        """The options that were set, by their labels in Job Options."""
        typed = OptionFields.as_typed(self.run.options)
        labels = {field.name: str(field.label) for field in OptionFields()}
        options = {labels[name]: str(value) for name, value in typed.items()}
        chosen = self.run.only_tasks
        return options | ({"Only the tasks": str(chosen.numbers)} if chosen else {})

    @cached_property
    def values(self) -> dict[str, list[str]]:
        """The form's values by name. A parameter of a sweep has several."""
        if (recorded := job_tasks.values_of(self.run)) is None:
            return {}
        swept: dict[str, dict[str, None]] = {}
        for task in recorded.by_task.values():
            for name, value in task.items():
                swept.setdefault(name, {})[value] = None
        shared = {name: [value] for name, value in recorded.shared}
        return {name: list(each) for name, each in swept.items()} | shared

    @property
    def elsewhere(self) -> str:
        """A sentence that names the form's paths outside the recorded code, if it has any."""
        root = self.snapshot.root if self.snapshot else self.run.directory
        paths = [
            value
            for values in self.values.values()
            for value in values
            if value.startswith(("/", "~/")) and not is_within(value, root)
        ]
        if not paths:
            return ""
        named = ", ".join(paths[:3]) + (" and other paths" if paths[3:] else "")
        return f"The form names {named}. What was there is not recorded, and may have changed."

    @property
    def shown_values(self) -> list[tuple[str, str]]:
        return [(name, ", ".join(each)) for name, each in self.values.items()]

    @property
    def elapsed_seconds(self) -> int | None:
        run = self.run
        end = run.suspended_at or run.ended_at or (timezone.now() if run.is_running else None)
        if not (run.started_at and end):
            return None
        elapsed = end - run.started_at
        # A leg that has just been continued may still be the run's last start.
        for leg in (
            () if run.task_counts else run.legs.filter(ending=Ending.CONTINUED)[: run.restarts]
        ):
            elapsed += (leg.ended_at or leg.started_at) - leg.started_at
        return max(round(elapsed.total_seconds()) - run.suspended_seconds, 0)

    @cached_property
    def peak_memory_bytes(self) -> int | None:
        return produced_files.peak_memory_of(self.run)
