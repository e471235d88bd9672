"""The dialog that saves a whole chain as a template."""

import hashlib
from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods

from jobs.composer import selectors
from jobs.composer.audit_subjects import job_action
from jobs.composer.copies import file_choice
from jobs.composer.copies.file_choice import PostedChoice
from jobs.composer.files import directories
from jobs.composer.job_templates import template_sources
from jobs.composer.own_templates import chain_saving, readers, saving
from jobs.composer.own_templates.chain_saving import Chain
from jobs.composer.own_templates.forms import NewTemplateForm
from jobs.composer.views.own_templates import go_to_saved
from jobs.pages.responses import UserRequest, cleaned
from scheduler.model.errors import Conflict

# The directories share this many rows, because Django accepts at most 1,000 fields.
MAX_ROWS = 350


@require_http_methods(["GET", "POST"])
@job_action("Save template")
def save_chain(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    chain, posted = Chain(job), request.POST
    shared = template_sources.shared_folders(request.user)
    initial = {"name": job.project.name if job.project else job.name}
    form = NewTemplateForm(posted or None, shared, initial=initial)
    if request.method == "GET":
        context = _contents_context(request, chain)
        if "listed_for" in request.GET:
            return render(request, "composer/chains/other_folder.html", context)
        context |= {
            "form": form,
            "shared": shared,
            "shown_chain": _digest(chain),
            "steps": [
                (each, chain.conditions[each], saving.values_of(each)) for each in chain.jobs
            ],
            "fixed_paths": list(chain.fixed_paths()),
        }
        return render(request, "composer/chains/save_template.html", context)
    if posted.get("chain") != _digest(chain):
        raise Conflict(
            "The chain has changed since this dialog was opened, so nothing was saved. "
            "Close the dialog and open it again."
        )
    choices = {
        each.name: PostedChoice.read(
            posted.get(f"{each.name}.shown", ""),
            posted.get(f"{each.name}.boxes", ""),
            posted.getlist(f"{each.name}.keep"),
        )
        for each in chain.directories
    }
    typed = cleaned(form)
    source_id = typed.pop("shelf_id")
    saved = chain_saving.save(
        chain,
        **typed,
        source_id=source_id,
        choices=choices,
        open_to_group="open_to_group" in posted,
    )
    return go_to_saved(request, job, saved)


def _digest(chain: Chain) -> str:
    places = [(chain.keys[job], job.pk, job.directory, job.script) for job in chain.jobs]
    return hashlib.sha256(ascii(places).encode()).hexdigest()


def _contents_context(request: UserRequest, chain: Chain) -> dict[str, Any]:
    """Return the context for the lists of files and for who can read them, as for one job."""
    destination = saving.destination_for(chain.job, request.GET.get("shelf_id", ""))
    connection = saving.connection_of(chain.job, destination)
    is_same_machine = saving.is_on_same_machine(chain.job, destination)
    listed_for = "this machine" if is_same_machine else "another machine"
    context: dict[str, Any] = {
        "chain": chain,
        "cluster": connection.cluster,
        "listed_for": listed_for,
    }
    if request.GET.get("listed_for") != listed_for:
        rows = min(MAX_ROWS // len(chain.directories), file_choice.MAX_ROWS)
        listed = [(each, each.contents(destination)) for each in chain.directories]
        context["listings"] = [
            (each, file_choice.list_files(contents, rows), contents.scripts_with_secret)
            for each, contents in listed
        ]
    context["readers"] = readers.of_all(
        [
            readers.of_template(
                connection, destination, directories.folder_of(job), job.script_path
            )
            for job in (each.jobs[0] for each in chain.directories)
        ]
    )
    return context
