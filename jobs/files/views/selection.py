"""The dialogs for the files that the user has chosen. Each ends by requesting a file task.

A dialog is opened with `chosen` fields, or for the query's `path`. It then carries the paths as
JSON, which a browser leaves as it is, and is sent with `confirm`.
"""

import json
import posixpath
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

from django.http import HttpRequest, HttpResponse, HttpResponseBase, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.http import require_http_methods

from jobs import auditing
from jobs.clusters.config import registry
from jobs.files import audit_subjects
from jobs.files.file_tasks import requesting
from jobs.files.file_tasks.requesting import MAX_PATHS, Order
from jobs.files.models import TRASH_KEPT_FOR, Action, Clash
from jobs.files.transfers import downloads
from jobs.files.views import browser
from jobs.files.workspaces import Workspace
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest, done, go_to
from scheduler.file_agent import browsing
from scheduler.file_agent.remote.archives import SUFFIXES
from scheduler.model.errors import NotFound, Refused, TooLarge

MEASURE_SECONDS = 2
# These are the choices for a class of users, as chmod writes them.
ACCESS = {"": "Leave as it is", "-rwx": "Nothing", "=rX": "Read", "=rwX": "Read and write"}
EXECUTION = {"": "Leave as it is", "u+x": "Can be run", "a-x": "Cannot be run"}

Dialog = Callable[[UserRequest, Workspace, list[str]], HttpResponse]
View = Callable[[UserRequest, Workspace, str], HttpResponse]


def _is_confirmed(request: HttpRequest) -> bool:
    return "confirm" in request.POST


def _for_chosen(action: Action) -> Callable[[Dialog], View]:
    def decorate(dialog: Dialog) -> View:
        @require_http_methods(["GET", "POST"])
        @auditing.action(audit_subjects.ACTIONS[action], only_if=_is_confirmed)
        def view(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
            return dialog(request, workspace, _chosen(request, workspace, path))

        return view

    return decorate


def _chosen(request: UserRequest, workspace: Workspace, path: str) -> list[str]:
    if "paths" in request.POST:
        try:
            paths = [non_utf8.native(each) for each in json.loads(request.POST["paths"])]
        except (ValueError, TypeError, AttributeError, RecursionError):
            raise Refused("The list of files did not arrive whole.") from None
    elif "all" in request.POST:  # Its value is the query of the list.
        choice = replace(
            browser.choice_of(QueryDict(request.POST["all"])), offset=0, limit=MAX_PATHS
        )
        listing = browsing.browse(workspace.agent, workspace.folder.absolute(path), choice)
        if listing.count > MAX_PATHS:
            raise TooLarge(
                f"Choose at most {MAX_PATHS:,} at once, or the directory that they are in."
            )
        paths = [posixpath.join(path, each.name) for each in listing.entries]
    elif "is_selection" in request.POST:
        paths = [non_utf8.native(unquote(each)) for each in request.POST.getlist("chosen")]
    else:
        paths = [path]
    if not paths:
        raise Refused("Choose at least one file.")
    return [workspace.folder.standard(each) for each in paths]


def _dialog(request: UserRequest, template: str, paths: list[str], **context: Any) -> HttpResponse:
    auditing.skip()
    what = posixpath.basename(paths[0]) if len(paths) == 1 else f"{len(paths):,} items"
    context |= {
        "paths": json.dumps([non_utf8.portable(each) for each in paths]),
        "what": what or "this folder",
    }
    return render(request, f"files/dialogs/{template}.html", context)


def _typed(request: UserRequest, name: str) -> str:
    return non_utf8.native(request.POST.get(name, ""))


def _clash(request: UserRequest) -> Clash:
    return next((each for each in Clash if each == request.POST.get("clash")), Clash.FAIL)


def _absolute(workspace: Workspace, paths: list[str]) -> list[str]:
    return [workspace.folder.absolute(each) for each in paths]


def _common_directory(workspace: Workspace, paths: list[str]) -> str:
    return posixpath.commonpath([posixpath.dirname(each) for each in _absolute(workspace, paths)])


def _transfer(action: Action) -> View:
    @_for_chosen(action)
    def dialog(request: UserRequest, workspace: Workspace, paths: list[str]) -> HttpResponse:
        cluster_id = request.POST.get("to_cluster") or workspace.cluster.id
        to, taken = _typed(request, "to"), {}
        registry.get(cluster_id, request.user)
        if _is_confirmed(request):
            if not to.strip():
                raise Refused("Say where it is to go.")
            target, directory = requesting.destination(workspace, to, cluster_id)
            names = [posixpath.basename(each) for each in paths]
            taken = browsing.taken_names(target.agent, directory, names)
            # The user's answer counts only for the place for which it was asked.
            is_answered = request.POST.get("asked_for") == f"{cluster_id}:{request.POST['to']}"
            clash = _clash(request) if is_answered else Clash.FAIL
            if not taken or clash is not Clash.FAIL:
                order = Order(
                    action=action,
                    paths=paths,
                    to=f"{directory}/",
                    to_cluster=cluster_id,
                    clash=clash,
                )
                requesting.request(workspace, order)
                return done()
        return _dialog(
            request,
            "transfer",
            paths,
            verb=action.value.title(),
            to=to or _common_directory(workspace, paths).rstrip("/") + "/",
            to_cluster=cluster_id,
            clusters=registry.usable_by(request.user),
            taken=list(taken),
        )

    return dialog


copy, move = _transfer(Action.COPY), _transfer(Action.MOVE)


@_for_chosen(Action.DELETE)
def delete(request: UserRequest, workspace: Workspace, paths: list[str]) -> HttpResponse:
    if _is_confirmed(request):
        now = request.POST["confirm"] == "now"
        requesting.request(workspace, Order(action=Action.DELETE, paths=paths, now=now))
        if opened := next(
            (x for x in paths if x == non_utf8.native(request.GET.get("open", ""))), ""
        ):
            return go_to(request, workspace.link(posixpath.dirname(opened)))
        return done()
    places = _absolute(workspace, paths)
    return _dialog(
        request,
        "delete",
        paths,
        measure=browsing.measure(workspace.agent, places, MEASURE_SECONDS),
        link_target=len(paths) == 1
        and browsing.describe(workspace.agent, places)[0][0].link_target,
        is_script=workspace.script in paths,
        days=TRASH_KEPT_FOR.days,
    )


@_for_chosen(Action.ARCHIVE)
def archive(request: UserRequest, workspace: Workspace, paths: list[str]) -> HttpResponse:
    directory = _common_directory(workspace, paths)
    name, taken = _typed(request, "name"), {}
    if _is_confirmed(request):
        if not name.lower().endswith(SUFFIXES):
            name += request.POST.get("suffix", "")
        target, place = requesting.destination(workspace, posixpath.join(directory, name), "")
        taken = browsing.taken_names(
            target.agent, posixpath.dirname(place), [posixpath.basename(place)]
        )
        clash = (
            _clash(request)
            if request.POST.get("asked_for") == non_utf8.portable(name)
            else Clash.FAIL
        )
        if taken and clash is Clash.SKIP:
            auditing.skip()
            return done()
        if not taken or clash is not Clash.FAIL:
            requesting.request(
                workspace, Order(action=Action.ARCHIVE, paths=paths, to=place, clash=clash)
            )
            return done()
    name = name or posixpath.basename(paths[0] if len(paths) == 1 else directory)
    suffixes = [each for each in SUFFIXES if each != ".tgz"]
    return _dialog(request, "archive", paths, name=name, suffixes=suffixes, taken=list(taken))


@_for_chosen(Action.EXTRACT)
def extract(request: UserRequest, workspace: Workspace, paths: list[str]) -> HttpResponse:
    to, taken = _typed(request, "to"), {}
    places = _absolute(workspace, paths)
    listings = [browsing.list_archive(workspace.agent, each) for each in places[:5]]
    tops = [top for each in listings for top in each.tops]
    if _is_confirmed(request):
        if not to.strip():
            raise Refused("Say where it is to go.")
        target, directory = requesting.destination(workspace, to, "")
        with suppress(NotFound):
            taken = browsing.taken_names(target.agent, directory, tops)
        clash = (
            _clash(request) if request.POST.get("asked_for") == request.POST["to"] else Clash.FAIL
        )
        if not taken or clash is not Clash.FAIL:
            requesting.request(
                workspace, Order(action=Action.EXTRACT, paths=paths, to=directory, clash=clash)
            )
            return done()
    elif len(paths) == 1 and (len(tops) > 1 or listings[0].is_partial):
        # Its files would be strewn over the directory, so they get a folder of their own.
        to = re.sub(r"(\.tar)?\.\w+$", "", places[0], flags=re.IGNORECASE)
    to = to or _common_directory(workspace, paths)
    return _dialog(request, "extract", paths, to=to, cluster=workspace.cluster, taken=list(taken))


@_for_chosen(Action.PERMISSIONS)
def permissions(request: UserRequest, workspace: Workspace, paths: list[str]) -> HttpResponse:
    if _is_confirmed(request):
        clauses = [who + request.POST[who] for who in "go" if request.POST.get(who)]
        clauses[:0] = filter(None, [request.POST.get("execution")])  # X depends on it.
        order = Order(
            action=Action.PERMISSIONS,
            paths=paths,
            mode=request.POST.get("mode", "").strip() or ",".join(clauses),
            group=request.POST.get("group", ""),
            recursive="recursive" in request.POST,
        )
        requesting.request(workspace, order)
        return done()
    entries, groups = browsing.describe(workspace.agent, _absolute(workspace, paths))
    return _dialog(
        request,
        "permissions",
        paths,
        entry=entries[0] if len(entries) == 1 else None,
        has_directories=any(each.is_directory for each in entries),
        groups=groups,
        classes={"g": "Its group may", "o": "Everyone else may"},
        access=ACCESS,
        execution=EXECUTION,
    )


@require_http_methods(["GET", "POST"])
@auditing.exempt("It only reads.")
def download(request: UserRequest, workspace: Workspace, path: str) -> HttpResponseBase:
    """Send the directory `path` as a zip, or what has been chosen in it."""
    directory = workspace.folder.absolute(path)
    if request.method == "GET":
        names = {f"{directory}/": ""}
    else:
        places = _absolute(workspace, paths := _chosen(request, workspace, path))
        if len(places) == 1 and not browsing.describe(workspace.agent, places)[0][0].is_directory:
            return redirect(workspace.link(paths[0], "raw/"))
        names = {each: posixpath.relpath(each, directory).replace("../", "") for each in places}
    return downloads.download_zip(workspace.agent, names, posixpath.basename(directory) or "files")
