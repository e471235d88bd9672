"""The New Job page: the gallery of templates, with the chosen template's form and preview."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from django.contrib import messages
from django.http import HttpResponse, QueryDict
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.clusters.config import registry
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.status import data_age
from jobs.composer import audit_subjects
from jobs.composer.job_templates import catalog, manifests
from jobs.composer.job_templates.catalog import Template
from jobs.composer.job_templates.script_values import FilledTemplate
from jobs.composer.job_templates.template_sources import Origin
from jobs.composer.jobs import chain_creation, creation
from jobs.composer.jobs.forms import NameAndClusterForm
from jobs.composer.models import Project
from jobs.composer.options import unsupported_options
from jobs.composer.options.fields import OptionFields
from jobs.composer.parameters import form_values
from jobs.composer.projects import grouping
from jobs.composer.projects.forms import chosen_project
from jobs.composer.views.new_job import chain_form
from jobs.composer.views.values import go_to_job_after_uploads
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest, cleaned, is_from_script, page_or_fragment
from scheduler.model.errors import ClusterError
from scheduler.transports.files import Kind
from scheduler.workspace.text_files import read_job_script

PREVIEW_BYTES = 256 * 1024
PREVIEW_FILES = 30
# These options depend on the script, so the gallery's form does not offer them.
NOT_IN_THE_FORM = ("array", "arguments")
SOURCE_TITLES = {
    Origin.OWN: "Your templates",
    Origin.SITE: "This site's",
    Origin.BUILT_IN: "Built in",
}


@require_http_methods(["GET", "POST"])
@auditing.action("New job")
def gallery(request: UserRequest) -> HttpResponse:
    if request.method == "POST":
        return _create(request)
    user, words = request.user, request.GET.get("q", "")[:500]
    cluster = registry.get(request.GET.get("cluster") or creation.default_cluster(user).id, user)
    category = request.GET.get("category", "")
    found = catalog.available_to(user)
    suited = [template for template in found.templates if template.suits(cluster)]
    templates = [template for template in suited if template.matches(words, category)]
    # A search leaves the chosen template open, so that what was typed into its form is not lost.
    wanted = [each for each in suited if each.id == request.GET.get("template")]
    chosen = next(iter(wanted or templates), None)
    context = {
        "clusters": registry.usable_by(user),
        "cluster": cluster,
        "healths": data_age.watch([cluster]),
        "groups": _group_by_source(templates),
        "projects": grouping.projects_of(user),
        "q": words,
        "category": category.casefold(),
        "categories": _categories(suited),
        "unsuited": len(found.templates) - len(suited),
        "unread": found.unread,
        **(_template_context(chosen, cluster, QueryDict()) if chosen else {}),
    }
    return page_or_fragment(request, "composer/new_job/gallery", context)


def _group_by_source(templates: Iterable[Template]) -> list[tuple[str, list[Template]]]:
    groups: dict[str, list[Template]] = {}
    for each in templates:
        title = SOURCE_TITLES.get(each.origin, f"Shared in {each.source.folder.root}")
        groups.setdefault(title, []).append(each)
    return list(groups.items())


def _categories(templates: Iterable[Template]) -> list[tuple[str, str]]:
    """Return each category once, whatever its capitals, with its commonest spelling."""
    counts = Counter(name for each in templates for name in each.manifest.categories)
    return sorted({name.casefold(): name for name, _ in reversed(counts.most_common())}.items())


@require_POST
@auditing.exempt("It only looks.")
def preview(request: UserRequest) -> HttpResponse:
    template = catalog.get(request.POST.get("template", ""), request.user)
    cluster = registry.get(request.POST.get("cluster", ""), request.user)
    context = _template_context(template, cluster, request.POST)
    return render(request, context["preview_template"], context)


def _create(request: UserRequest) -> HttpResponse:
    template = catalog.get(request.POST.get("template", ""), request.user)
    name_and_cluster = cleaned(NameAndClusterForm(request.POST, registry.usable_by(request.user)))
    typed = form_values.posted(template.manifest.parameters, request.POST)
    options = _option_fields(template, request.POST)
    if is_from_script(request) and "filled" in request.POST:
        context = _template_context(
            template, registry.get(name_and_cluster["cluster"], request.user), request.POST
        )
        forms = (each.get("form_values") for each in (context, *context.get("steps", ())))
        if options.errors or any(form and form.problem for form in forms):
            response = render(request, context["preview_template"], context | {"is_saving": True})
            auditing.refused(auditing.INVALID)
            response["HX-Retarget"], response["HX-Reswap"] = "find .form-and-preview", "morph"
            return response
    cleaned(options)
    project = chosen_project(request.POST, request.user)
    if template.steps:
        return _create_chain(request, template, name_and_cluster, project)
    job = creation.from_template(
        request.user,
        template,
        name=name_and_cluster["name"],
        cluster_id=name_and_cluster["cluster"],
        typed=typed,
        options=options.options(),
    )
    grouping.add_new_job(job, project)
    auditing.done(audit_subjects.of_job(job))
    return go_to_job_after_uploads(request, job)


def _create_chain(
    request: UserRequest, template: Template, typed: dict[str, Any], project: Project | None
) -> HttpResponse:
    jobs = chain_creation.from_template(
        request.user,
        template,
        name=typed["name"],
        cluster_id=typed["cluster"],
        typed=chain_form.posted(template, request.POST),
        project=project,
    )
    auditing.done(*map(audit_subjects.of_job, jobs))
    messages.info(request, f"The chain was made in the project “{jobs[0].project}”.")
    return go_to_job_after_uploads(request, *jobs)


def _option_fields(template: Template, data: QueryDict) -> OptionFields:
    """Return a form with the template's options, overridden by those that the user has typed."""
    defaults = OptionFields.as_typed(template.manifest.options)
    typed = {name: data[name] for name in defaults if name in data and name not in NOT_IN_THE_FORM}
    return OptionFields(defaults | typed)


def _template_context(template: Template, cluster: Cluster, data: QueryDict) -> dict[str, Any]:
    context: dict[str, Any] = {
        "chosen": template,
        "preview_template": "composer/new_job/steps.html"
        if template.steps
        else "composer/values/form_and_preview.html",
    }
    if template.problem:
        return context
    if template.steps:
        return context | _chain_context(template, cluster, data)
    options = _option_fields(template, data)
    chosen = options.options() if options.is_valid() else template.manifest.options
    context |= {"cluster": cluster, "unsupported": unsupported_options.for_cluster(chosen, cluster)}
    try:
        filled = FilledTemplate(
            template, cluster, form_values.posted(template.manifest.parameters, data)
        )
        context["form_values"] = filled.form_values
        context["options"] = [
            options[name]
            for name in options.data
            if name not in NOT_IN_THE_FORM
            and OptionFields.OPTION_NAMES.get(name, name) in cluster.adapter_class.options
        ]
        context |= _files(filled)
        context["scripts"] = _scripts(filled)
    except ClusterError as problem:
        context["preview_problem"] = str(problem)
    return context


def _chain_context(template: Template, cluster: Cluster, data: QueryDict) -> dict[str, Any]:
    typed, steps = chain_form.posted(template, data), []
    try:
        for step in template.steps:
            filled = FilledTemplate(template.of_step(step), cluster, typed[step.key])
            context = chain_form.step_context(template, step, filled, cluster)
            steps.append(context | {"scripts": _scripts(filled)})
    except ClusterError as problem:
        return {"preview_problem": str(problem)}
    return {"cluster": cluster, "steps": steps}


def _files(filled: FilledTemplate) -> dict[str, Any]:
    kinds = {each.name: each.kind for each in filled.template.folder.list()}
    kinds |= {name: Kind.FILE for name in filled.files if "/" not in name}
    files = [each for each in kinds.items() if each[0] not in manifests.FILE_NAMES]
    return {"files": files[:PREVIEW_FILES], "more_files": len(files[PREVIEW_FILES:])}


def _scripts(filled: FilledTemplate) -> list[tuple[str, str]]:
    scripts, first = dict(filled.files), non_utf8.native(filled.script)
    if first and first not in scripts:
        scripts[first] = read_job_script(filled.template.folder, first, PREVIEW_BYTES).text
    in_order = sorted(scripts, key=lambda name: name != first)
    return [(name, non_utf8.readable(scripts[name][:PREVIEW_BYTES])) for name in in_order]
