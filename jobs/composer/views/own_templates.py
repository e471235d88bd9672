"""The views that save a job as a template, change own templates, and add shared folders."""

from collections.abc import Sequence
from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.clusters.config import registry
from jobs.composer import audit_subjects, selectors
from jobs.composer.audit_subjects import job_action
from jobs.composer.copies import file_choice
from jobs.composer.copies.contents import JobContents
from jobs.composer.copies.file_choice import PostedChoice
from jobs.composer.files import directories
from jobs.composer.job_templates import manifests, template_sources
from jobs.composer.jobs import creation
from jobs.composer.models import Job, SharedFolder
from jobs.composer.own_templates import readers, saving
from jobs.composer.own_templates.forms import NewTemplateForm, SharedFolderForm, TemplateForm
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest, cleaned, done, go_to
from scheduler.workspace.copying import measure


@require_http_methods(["GET", "POST"])
@job_action("Save template")
def save_job(request: UserRequest, job_id: int) -> HttpResponse:
    job = selectors.get_job(request.user, job_id)
    shared = template_sources.shared_folders(request.user)
    form = NewTemplateForm(request.POST or None, shared, initial={"name": job.name})
    if request.method == "GET":
        context = _contents_context(request, job)
        if "listed_for" in request.GET:
            return render(request, "composer/own_templates/other_folder.html", context)
        context |= {"form": form, "shared": shared, "values": saving.values_of(job)}
        return render(request, "composer/own_templates/save.html", context)
    posted, choice = request.POST, None
    if "shown" in posted:
        choice = PostedChoice.read(
            str(posted["shown"]), posted.get("boxes", ""), posted.getlist("keep")
        )
    typed = cleaned(form)
    source_id = typed.pop("shelf_id")
    saved = saving.save_job(
        job, **typed, source_id=source_id, choice=choice, open_to_group="open_to_group" in posted
    )
    return go_to_saved(request, job, saved)


def go_to_saved(request: UserRequest, job: Job, saved: saving.SavedTemplate) -> HttpResponse:
    """Report that the template was saved, and show it in the gallery."""
    auditing.done(detail=f"As template {saved.id}")
    messages.info(request, f"The template was saved.{_secrets_notice(saved.secrets_left)}")
    query = {"cluster": job.cluster, "template": saved.id}
    return go_to(request, reverse("composer:new", query=query))


def _contents_context(request: UserRequest, job: Job) -> dict[str, Any]:
    """Return the context for the dialog's list of files and of who can read them.

    Choosing another folder lists the files again only if the folder is on another machine, where
    links are replaced by other content. Otherwise the user's ticks stay.
    """
    destination = saving.destination_for(job, request.GET.get("shelf_id", ""))
    connection = saving.connection_of(job, destination)
    is_same_machine = saving.is_on_same_machine(job, destination)
    listed_for = "this machine" if is_same_machine else "another machine"
    context: dict[str, Any] = {"job": job, "cluster": connection.cluster, "listed_for": listed_for}
    if request.GET.get("listed_for") != listed_for:
        contents = JobContents(job, is_same_machine=is_same_machine)
        context["listing"] = file_choice.list_files(contents)
        context["scripts_with_secret"] = contents.scripts_with_secret
    source = directories.folder_of(job)
    context["readers"] = readers.of_template(connection, destination, source, job.script_path)
    return context


def _secrets_notice(left: Sequence[str]) -> str:
    more = f" and {len(left) - 3:,} more" if len(left) > 3 else ""
    listed = non_utf8.readable(", ".join(left[:3]))
    return (
        f" It lacks what seemed secret in the folders you ticked: {listed}{more}." if left else ""
    )


@require_http_methods(["GET", "POST"])
@auditing.action("Change template", audit_subjects.describe_template)
def describe(request: UserRequest, template_id: str) -> HttpResponse:
    template = saving.get(template_id, request.user)
    if request.method == "GET":
        written = manifests.description(template.folder)
        form = TemplateForm(initial=written | {"name": written["name"] or template.manifest.name})
        return render(request, "composer/own_templates/describe.html", {"form": form})
    manifests.rewrite(template.folder, cleaned(TemplateForm(request.POST)))
    auditing.done()
    return go_to(request, reverse("composer:template-files", args=[template.id]))


@require_http_methods(["GET", "POST"])
@auditing.action("Delete template", audit_subjects.describe_template)
def delete(request: UserRequest, template_id: str) -> HttpResponse:
    template = saving.get_to_delete(template_id, request.user)
    if request.method == "GET":
        context = {"template": template, "extent": measure(template.folder)}
        return render(request, "composer/own_templates/delete.html", context)
    saving.delete(template, request.user)
    auditing.done(detail=template.folder.root)
    messages.info(request, f"The template “{template.manifest.name}” was deleted.")
    return go_to(request, reverse("composer:new"))


@require_http_methods(["GET", "POST"])
@auditing.action("Add shared folder")
def shared_folders(request: UserRequest) -> HttpResponse:
    user = request.user
    initial = {"cluster": creation.default_cluster(user).id}
    form = SharedFolderForm(request.POST or None, registry.usable_by(user), initial=initial)
    if request.method == "GET":
        context = {"form": form, "folders": template_sources.shared_folders(user)}
        return render(request, "composer/own_templates/shared_folders.html", context)
    typed = cleaned(form)
    added = template_sources.add_shared_folder(user, typed["cluster"], typed["path"])
    auditing.done(detail=str(added))
    return done(f"The gallery now shows the templates in {added.path}.")


@require_POST
@auditing.action("Remove shared folder")
def forget_shared_folder(request: UserRequest, folder_id: int) -> HttpResponse:
    if folder := SharedFolder.objects.filter(user=request.user, pk=folder_id).first():
        folder.delete()
        auditing.done(detail=str(folder))
    else:
        auditing.refused("The user has no such folder.")
    return done("The folder was taken out of your gallery. Its files stay where they are.")
