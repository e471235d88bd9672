"""Shows, saves and downloads one file."""

from typing import Any

from django.conf import settings
from django.http import HttpResponse, HttpResponseBase, JsonResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_safe

from jobs import auditing
from jobs.files import audit_subjects
from jobs.files.previews import documents, frames, kinds, tables
from jobs.files.previews.kinds import Preview
from jobs.files.transfers import bodies, downloads
from jobs.files.workspaces import Workspace
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest
from scheduler.file_agent import browsing
from scheduler.file_agent.browsing import Entry
from scheduler.model.errors import ClusterError, Refused, TooLarge
from scheduler.workspace.logs import terminal_text
from scheduler.workspace.text_files import NotText, read_text, save_text

WINDOW_BYTES = 64 * 1024
LABELS = {Preview.EDITOR: "Edit", Preview.TEXT: "Read"}
SCRIPT_SUFFIXES = (".sh", ".sbatch", ".slurm", ".pbs", ".sub", ".submit", ".sge", ".lsf", ".ll")


def context_for(
    request: UserRequest, workspace: Workspace, path: str, file: Entry
) -> dict[str, Any]:
    if file.kind != "file":
        return {"file_problem": f"{path} is not a regular file."}
    choices = kinds.choices_for(path)
    usual = choices[0] if file.size or Preview.EDITOR not in choices else Preview.EDITOR
    preview = next((each for each in choices if each == request.GET.get("as")), usual)
    context: dict[str, Any] = {
        "can_download": True,
        "is_job_script": path.lower().endswith(SCRIPT_SUFFIXES),
        "ways": [(each, LABELS.get(each, "Preview")) for each in choices if len(choices) > 1],
    }
    try:
        try:
            return context | _preview_context(request, workspace, path, preview)
        except (NotText, TooLarge) as problem:
            context["file_problem"] = str(problem)
            return context | _preview_context(request, workspace, path, Preview.TEXT)
    except ClusterError as problem:
        return {"file_problem": str(problem)} | context


def _preview_context(
    request: UserRequest, workspace: Workspace, path: str, preview: Preview
) -> dict[str, Any]:
    context: dict[str, Any] = {
        "preview": preview,
        "preview_template": f"files/previews/{preview}.html",
    }
    place = workspace.folder.absolute(path)
    match preview:
        case Preview.EDITOR:
            context["content"] = content = read_text(
                workspace.folder, path, settings.EDITOR_LIMIT_BYTES
            )
            # The text is sent as JSON, because HTML would drop an empty first line and change some
            # control characters.
            context["opened"] = {"text": content.text, "version": content.version}
        case Preview.TEXT:
            context |= _text_context(request, workspace, place)
        case Preview.TABLE:
            context["table"] = tables.read(workspace.agent, place)
        case Preview.MARKDOWN:
            context["document"] = documents.markdown(workspace, path)
        case Preview.NOTEBOOK:
            context["blocks"] = documents.notebook(workspace, path)
        case Preview.ARCHIVE:
            context["archive"] = browsing.list_archive(workspace.agent, place)
    return context


def _text_context(request: UserRequest, workspace: Workspace, place: str) -> dict[str, Any]:
    """The query has `start` or `end`, which are offsets, or `end=last`. `find` searches."""

    def offset(name: str) -> int | None:
        text = request.GET.get(name, "")
        return int(text[:18]) if text.isascii() and text.isdecimal() else None

    find = non_utf8.native(request.GET.get("find", "")[:200])
    start = None if "end" in request.GET and not find else offset("start") or 0
    window = browsing.read_window(
        workspace.agent, place, WINDOW_BYTES, start=start, end=offset("end"), find=find
    )
    if window.start == 0 and b"\0" in window.data[:1024]:
        raise Refused(f"{place} is a binary file, not text.")
    at = len(window.data) if window.match is None else window.match - window.start
    after = at + len(find.encode(errors="surrogateescape"))
    parts = (window.data[:at], window.data[at:after], window.data[after:])
    return {
        "window": window,
        "parts": [terminal_text(part).replace("\0", "\ufffd") for part in parts],
        "find": find,
        "is_at_end": start is None,
        "is_following": start is None and offset("end") is None and not place.endswith(".gz"),
    }


@require_safe
def follow(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    context = _text_context(request, workspace, workspace.folder.absolute(path))
    return render(request, "files/previews/text_window.html", context)


@require_safe
def raw(request: UserRequest, workspace: Workspace, path: str) -> HttpResponseBase:
    return downloads.download(request, workspace.folder, path)


@require_safe
def framed(request: UserRequest, workspace: Workspace, path: str) -> HttpResponseBase:
    return frames.response(request, workspace, path)


@require_http_methods(["PUT"])
@auditing.action(audit_subjects.WRITE)
def save(request: UserRequest, workspace: Workspace, path: str) -> HttpResponse:
    """Save the editor's text.

    A request without a `version` means that the user has chosen to replace whatever is there.
    """
    limit = settings.EDITOR_LIMIT_BYTES
    try:
        text = b"".join(bodies.body_of(request, limit)).decode()
    except UnicodeDecodeError:
        raise Refused("The text did not arrive as UTF-8, so it was not saved.") from None
    version = save_text(
        workspace.folder, path, text, version=request.GET.get("version"), limit=limit
    )
    auditing.done()
    return JsonResponse({"version": version})
