"""The list of files in the dialogs that copy a job or a directory, and the choice made in it."""

import hashlib
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import render

from jobs.composer.copies import file_choice
from jobs.composer.copies.contents import Contents
from jobs.composer.copies.file_choice import PostedChoice
from jobs.composer.models import Job
from jobs.pages import non_utf8
from jobs.pages.responses import UserRequest
from scheduler.model.errors import ClusterError, Conflict


def key_of(*parts: str) -> str:
    """Return a key for what a part of a dialog shows, by which a stale part is noticed."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def show(request: UserRequest, key: str, contents: Callable[[], Contents]) -> HttpResponse:
    context: dict[str, Any] = {"key": key, "limit": settings.COPY_LIMIT_BYTES}
    try:
        context["listing"] = file_choice.list_files(contents())
    except ClusterError as problem:
        context["problem"] = str(problem)
    return render(request, "composer/new_job/copied_files.html", context)


def posted(request: UserRequest, key: str) -> PostedChoice | None:
    """Return the ticks, or None if the dialog had no list of the files that `key` stands for."""
    data = request.POST
    choice = PostedChoice.read(data.get("shown", ""), data.get("boxes", ""), data.getlist("keep"))
    if data.get("files_for") == key:
        return choice
    if choice.ticked != choice.boxes:
        raise Conflict("The files that you ticked were of another choice. Check them once more.")
    return None


def tell_of_left_out(request: UserRequest, job: Job) -> None:
    if left_out := getattr(job, "left_out", ()):
        more = f" and {len(left_out) - 3:,} more" if len(left_out) > 3 else ""
        names = non_utf8.readable(non_utf8.native(", ".join(left_out[:3])))
        messages.info(
            request,
            f"The copy lacks {names}{more}, because a copied environment would still point at the "
            "original. If the script uses it, give the original's full path there.",
        )
