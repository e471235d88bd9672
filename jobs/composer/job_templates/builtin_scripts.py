"""Generates a built-in template's script for one scheduler.

The template's job.sh holds only commands, in which @NAME stands for a field of the scheduler's
`Dialect`. Its manifest has an extra key, `directives`, with the options that the script is to ask
for.
"""

from dataclasses import asdict
from string import Template

from jobs.composer.job_templates import manifests
from scheduler.adapters.base import Adapter
from scheduler.model.requests import Starter
from scheduler.workspace.folder import Folder
from scheduler.workspace.text_files import read_text

BODY = "job.sh"


class _Body(Template):
    delimiter = "@"


def written_for(adapter: type[Adapter], folder: Folder) -> Starter:
    body = _Body(read_text(folder, BODY, manifests.LIMIT_BYTES).text)
    return adapter.starter(body.substitute(asdict(adapter.dialect)), manifests.directives(folder))
