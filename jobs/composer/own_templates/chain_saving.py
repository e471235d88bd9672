"""Saves all the jobs of a chain as one template, which has a step for each."""

import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

from django.utils.text import slugify

from jobs.composer.chains import prerequisites
from jobs.composer.copies import file_choice
from jobs.composer.copies.contents import JobContents
from jobs.composer.copies.file_choice import PostedChoice
from jobs.composer.files import directories
from jobs.composer.job_templates import steps
from jobs.composer.job_templates.template_sources import Origin, TemplateSource
from jobs.composer.jobs import editing
from jobs.composer.models import Job, Prerequisite
from jobs.composer.own_templates import readers, saving
from jobs.composer.own_templates.saving import SavedTemplate
from jobs.pages import non_utf8
from scheduler.model.errors import Refused, TooLarge


@dataclass(frozen=True)
class SharedDirectory:
    """A directory with the chain's jobs that run in it. The first runs in the directory itself."""

    name: str  # This is its name in the template.
    jobs: Sequence[Job]

    @property
    def path(self) -> str:
        return self.jobs[0].directory

    def inner_directory(self, job: Job) -> str:
        return job.directory.removeprefix(self.path).lstrip("/")

    def contents(self, destination: TemplateSource) -> JobContents:
        first, *others = self.jobs
        is_same_machine = saving.is_on_same_machine(first, destination)
        return JobContents(first, others, is_same_machine=is_same_machine)


class Chain:
    """The jobs that are linked to a job, as the steps and directories of a template."""

    def __init__(self, job: Job) -> None:
        self.job, self.jobs = job, prerequisites.chain_of(job)
        if len(self.jobs) < 2:
            raise Refused("This job is in no chain. Link it to others with “Start after…” first.")
        if len(self.jobs) > steps.MAX_STEPS:
            raise TooLarge(
                f"A template has at most {steps.MAX_STEPS} steps, "
                f"and this chain has {len(self.jobs):,} jobs."
            )
        if lacking := [each for each in self.jobs if not each.script]:
            raise Refused(f"“{lacking[0].name}” has no script. Choose one in its Job Options.")
        self.keys = dict(zip(self.jobs, _keys_for(self.jobs), strict=True))
        self.conditions = {each: prerequisites.conditions_of(each) for each in self.jobs}
        self.directories = list(self._directories())

    @property
    def dropped_conditions(self) -> list[Prerequisite]:
        """The conditions on jobs that are gone or came from a shell, which no template can have."""
        conditions = (each for some in self.conditions.values() for each in some)
        return [each for each in conditions if each.earlier_job not in self.keys]

    def fixed_paths(self) -> Iterator[tuple[Job, str]]:
        """Yield each job whose script names a directory of the chain, with that directory.

        A new chain gets other directories, so its script would go on using the old one.
        """
        for job in self.jobs:
            with suppress(Refused):
                text = editing.read_script(job).text
                for each in self.directories:
                    if re.search(rf"/{re.escape(posixpath.basename(each.path))}(?![\w.-])", text):
                        yield job, each.path

    def manifest_keys(self) -> dict[str, Any]:
        places = {job: each for each in self.directories for job in each.jobs}
        declared, requires = {}, set()
        for job, key in self.keys.items():
            own = saving.manifest_keys_of(job)
            requires |= set(own.pop("requires"))
            inner = non_utf8.portable(places[job].inner_directory(job))
            after = {
                self.keys[each.earlier_job]: each.after
                for each in self.conditions[job]
                if each.earlier_job in self.keys
            }
            directory = posixpath.join(places[job].name, inner).rstrip("/")
            keys = {"name": job.name, "directory": directory, "after": after, **own}
            declared[key] = {name: value for name, value in keys.items() if value}
        return {"requires": sorted(requires), "steps": declared}

    def _directories(self) -> Iterator[SharedDirectory]:
        sharing: dict[tuple[str, str], list[Job]] = {}
        for job in self.jobs:
            beside = [each.directory for each in self.jobs if each.cluster == job.cluster]
            place = job.cluster, steps.outermost(job.directory, beside)
            sharing.setdefault(place, []).append(job)
        for jobs in sharing.values():
            yield SharedDirectory(
                self.keys[jobs[0]], sorted(jobs, key=lambda job: len(job.directory))
            )


def _keys_for(jobs: Sequence[Job]) -> list[str]:
    keys: list[str] = []
    for job in jobs:
        key = stem = slugify(job.name)[:40] or "step"
        numbers = count(2)
        while key in keys:
            key = f"{stem}-{next(numbers)}"
        keys.append(key)
    return keys


def save(
    chain: Chain,
    *,
    name: str,
    notes: str,
    category: str = "",
    source_id: str = "",
    choices: Mapping[str, PostedChoice] | None = None,
    open_to_group: bool = False,
) -> SavedTemplate:
    """Make a template of the chain. `choices` has the chosen files, by each directory's name."""
    destination = saving.destination_for(chain.job, source_id)
    is_shared = destination.origin is Origin.GROUP
    contents = [each.contents(destination) for each in chain.directories]
    chosen = [
        file_choice.files_to_save(listed, choices[each.name] if choices else None)
        for each, listed in zip(chain.directories, contents, strict=True)
    ]
    manifest = {"name": name, "notes": notes, "category": category, **chain.manifest_keys()}
    label = saving.new_label(name)
    target = destination.folder.subfolder(label)
    with directories.new_copy(target, contents[0].folder, [], ignore_parents=is_shared) as whole:
        scripts = []
        for each, listed, files in zip(chain.directories, contents, chosen, strict=True):
            folder = whole.draft.subfolder(each.name)
            with directories.new_copy(
                folder,
                listed.folder,
                files.entries,
                more_scripts=listed.scripts,
                ignore_parents=is_shared,
            ) as part:
                whole.mode &= part.mode  # The manifest describes this directory's jobs too.
            scripts += [posixpath.join(each.name, script) for script in listed.scripts]
        saving.write_manifest(whole.draft, manifest, scripts)
    if open_to_group and is_shared:
        readers.open_to_group(saving.connection_of(chain.job, destination), target)
    secrets_left = [path for files in chosen for path in files.secrets_left]
    return SavedTemplate(destination.prefix + label, secrets_left)
