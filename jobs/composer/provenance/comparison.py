"""Compares two runs of one user's: their scripts, options, values, software and code."""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from jobs.clusters.connecting import connections
from jobs.composer.provenance import code_changes, line_diffs
from jobs.composer.provenance.code_changes import FileDiff
from jobs.composer.provenance.run_facts import RunFacts
from jobs.pages import non_utf8
from scheduler.model.errors import ClusterError
from scheduler.snapshots.client import CommitChanges
from scheduler.snapshots.model import Snapshot


@dataclass(frozen=True)
class Row:
    """One thing that either run has. A side that lacks it is empty."""

    name: str
    before: str
    after: str

    @property
    def differs(self) -> bool:
        return self.before != self.after


@dataclass(frozen=True)
class CodeComparison:
    is_same: bool | None  # It is None if that cannot be told.
    files: list[FileDiff] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Comparison:
    before: RunFacts
    after: RunFacts

    @property
    def sides(self) -> tuple[RunFacts, RunFacts]:
        return self.before, self.after

    @property
    def has_scripts(self) -> bool:
        return all(each.run.script_text for each in self.sides)

    @cached_property
    def script_lines(self) -> list[str]:
        texts = (each.run.script_text for each in self.sides)
        return line_diffs.between(*texts) if self.has_scripts else []

    @cached_property
    def options(self) -> list[Row]:
        return _rows(self.before.options, self.after.options)

    @cached_property
    def values(self) -> list[Row]:
        return _rows(*(dict(each.shown_values) for each in self.sides))

    @cached_property
    def software(self) -> list[Row]:
        before, after = (
            {kind.label: ", ".join(names) for kind, names in each.software_by_kind.items()}
            for each in self.sides
        )
        return _rows(before, after)

    @cached_property
    def places(self) -> list[Row]:
        """The directory and the script's name, if they differ."""
        before, after = (
            {"Directory": each.run.directory, "Script": non_utf8.readable(each.run.script)}
            for each in self.sides
        )
        return [row for row in _rows(before, after) if row.differs]

    @property
    def has_other_commit(self) -> bool:
        before, after = self.before.snapshot, self.after.snapshot
        return bool(before and after and before.commit != after.commit)

    @cached_property
    def code(self) -> CodeComparison:
        """The files that differ, without the script. Different commits are read on the cluster."""
        problems = [
            non_utf8.readable(f"{each.run}: {text}")
            for each in self.sides
            for text in filter(None, [*each.problems, each.elsewhere])
        ]
        before, after = self.before.snapshot, self.after.snapshot
        if not (before and after):
            return CodeComparison(None, [], problems)
        try:
            changes = self._changes(before, after)
        except ClusterError as problem:
            text = f"The two commits cannot be compared. {problem}"
            return CodeComparison(None, [], [*problems, non_utf8.readable(text)])
        if changes.unlisted_count:
            problems.append(f"{changes.unlisted_count:,} more files differ between the commits.")
        files = dict(changes.files)
        prefix = before.prefix or after.prefix
        scripts = {posixpath.join(prefix, each.run.script_path) for each in self.sides}
        if self.script_lines and len(scripts) == 1:
            files.pop(scripts.pop(), None)
        contents = self.before.contents | self.after.contents | changes.contents
        is_sure = before.is_complete and after.is_complete
        is_sure &= not any(each.elsewhere for each in self.sides)
        is_same = False if files else True if is_sure else None
        return CodeComparison(is_same, code_changes.as_diffs(files, contents), problems)

    def _changes(self, before: Snapshot, after: Snapshot) -> CommitChanges:
        if not code_changes.needs_repository(before, after):
            return code_changes.between(before, after, None)
        owner, failures = self.after.run.job.owner, []
        for cluster_id in dict.fromkeys(each.run.cluster for each in (self.after, self.before)):
            try:
                transport = connections.connect(cluster_id, owner).transport
                return code_changes.between(before, after, transport)
            except ClusterError as problem:
                failures.append(problem)
        raise failures[0]


def _rows(before: Mapping[str, str], after: Mapping[str, str]) -> list[Row]:
    return [Row(name, before.get(name, ""), after.get(name, "")) for name in {**before, **after}]
