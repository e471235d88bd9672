"""The page on which a site's admins post, edit, end and delete announcements."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from django import forms
from django.core.exceptions import PermissionDenied
from django.core.paginator import Paginator
from django.db import transaction
from django.db.models import Case, When
from django.http import HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.text import Truncator
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.centre import announcements
from jobs.centre.centre_file import MAX_ANNOUNCEMENT_LENGTH
from jobs.centre.models import Announcement, Level
from jobs.clusters.users import access
from jobs.pages.concurrent_edits import Edit
from jobs.pages.responses import UserRequest, done, page_or_fragment

PAGE_SIZE = 20


class MomentField(forms.DateTimeField):
    """A time with its offset. static/centre/local_times.js asks for it in the browser's zone."""

    widget = forms.HiddenInput

    def prepare_value(self, value: Any) -> Any:
        return value

    def to_python(self, value: Any) -> datetime | None:
        if not value:
            return None
        try:
            moment = datetime.fromisoformat(value)
        except ValueError:
            moment = None
        if not (moment and moment.tzinfo and 2000 <= moment.year < 3000):
            raise forms.ValidationError("Enter a date and a time.")
        return moment.astimezone(UTC)  # PostgreSQL refuses some offsets that Python takes.


class AnnouncementForm(forms.Form):
    text = forms.CharField(
        max_length=MAX_ANNOUNCEMENT_LENGTH,
        widget=forms.Textarea({"rows": 4, "autofocus": True}),
        help_text="Markdown, such as **bold** and [a link](https://example.edu)",
    )
    level = forms.ChoiceField(choices=Level.choices)
    starts_at = MomentField(label="Start", required=False, help_text="Empty means now.")
    ends_at = MomentField(label="End", required=False, help_text="Empty means until you end it.")
    is_dismissible = forms.BooleanField(label="Users can dismiss it", required=False, initial=True)

    def __init__(self, data: Mapping[str, Any] | None = None, *, may_be_over: bool = False) -> None:
        super().__init__(data)
        self.may_be_over = may_be_over

    def clean_starts_at(self) -> datetime:
        return self.cleaned_data["starts_at"] or timezone.now()

    def clean_ends_at(self) -> datetime | None:
        start = self.cleaned_data.get("starts_at")
        end: datetime | None = self.cleaned_data["ends_at"]
        if end and not self.may_be_over:
            if end <= timezone.now():
                raise forms.ValidationError("That time has passed.")
            if start and end <= start:
                raise forms.ValidationError("The end must be after the start.")
        return end


def page(request: UserRequest) -> HttpResponse:
    _require_admin(request)
    announcements.post_from_file()
    ended_last = Case(When(ends_at__lte=timezone.now(), then=1), default=0)
    rows = Announcement.objects.order_by(ended_last, "-starts_at", "-pk")
    context = {"page": Paginator(rows, PAGE_SIZE).get_page(request.GET.get("page"))}
    return page_or_fragment(request, "centre/announcements", context)


@require_http_methods(["GET", "POST"])
@auditing.action("Post announcement")
def new(request: UserRequest) -> HttpResponse:
    _require_admin(request)
    form = AnnouncementForm(request.POST if request.method == "POST" else None)
    if form.is_valid():
        posted = announcements.post(request.user.get_username(), **form.cleaned_data)
        auditing.done(detail=_described(posted))
        return _done("The announcement is " + ("posted." if posted.has_started else "scheduled."))
    auditing.refused(auditing.INVALID)
    return render(request, "centre/announcement_form.html", {"form": form})


@require_http_methods(["GET", "POST"])
@auditing.action("Edit announcement")
def edit(request: UserRequest, announcement_id: int) -> HttpResponse:
    _require_admin(request)
    is_posted = request.method == "POST"
    with transaction.atomic():
        announcement = announcements.get(announcement_id, lock=is_posted)
        stored = _form_values(announcement)
        typed = {name: request.POST.get(name, "") for name in stored} if is_posted else stored
        changed = Edit.posted(request.POST, typed, stored, _without_carriage_returns)
        may_be_over = announcement.has_ended and "ends_at" not in changed.changes
        form = AnnouncementForm(changed.merged, may_be_over=may_be_over)
        if is_posted and form.is_valid() and not changed.conflicts:
            announcements.change(announcement, **form.cleaned_data)
            auditing.done(detail=_described(announcements.get(announcement_id)))
            return _done("The announcement is saved.")
    auditing.refused(auditing.CHANGED_ELSEWHERE if changed.conflicts else auditing.INVALID)
    context = {
        "form": AnnouncementForm(typed, may_be_over=may_be_over),
        "edit": changed,
        "differences": changed.differences({each.name: str(each.label) for each in form}),
    }
    return render(request, "centre/announcement_form.html", context)


@require_POST
@auditing.exempt("It only shows how a text would look.")
def preview(request: UserRequest) -> HttpResponse:
    _require_admin(request)
    level = request.POST.get("level")
    draft = Announcement(
        text=request.POST.get("text", "")[:MAX_ANNOUNCEMENT_LENGTH].strip(),
        level=level if level in Level.values else Level.INFO,
    )
    return render(request, "centre/announcement.html", {"announcement": draft})


@require_POST
@auditing.action("End announcement")
def end(request: UserRequest, announcement_id: int) -> HttpResponse:
    _require_admin(request)
    announcement = announcements.get(announcement_id)
    announcements.end(announcement_id)
    auditing.done(detail=_described(announcement))
    return _done("The announcement has ended.")


@require_http_methods(["GET", "POST"])
@auditing.action("Delete announcement")
def delete(request: UserRequest, announcement_id: int) -> HttpResponse:
    _require_admin(request)
    announcement = announcements.get(announcement_id)
    if request.method == "GET":
        return render(request, "centre/delete_announcement.html", {"announcement": announcement})
    announcements.delete(announcement_id)
    auditing.done(detail=_described(announcement))
    return _done("The announcement is deleted.")


def _require_admin(request: UserRequest) -> None:
    if not access.is_admin(request.user):
        raise PermissionDenied("Only a site's administrators can manage announcements.")


def _form_values(announcement: Announcement) -> dict[str, str]:
    return {
        "text": announcement.text,
        "level": announcement.level,
        "starts_at": announcement.starts_at.isoformat(),
        "ends_at": announcement.ends_at.isoformat() if announcement.ends_at else "",
        "is_dismissible": "on" if announcement.is_dismissible else "",
    }


def _without_carriage_returns(field: str, text: str) -> str:
    return text.replace("\r", "")


def _described(announcement: Announcement) -> str:
    """Name an announcement in the audit log. Its text is no secret, since everyone sees it."""
    return f"{announcement}: {Truncator(' '.join(announcement.text.split())).chars(200)}"


def _done(message: str) -> HttpResponse:
    return done(message, also="announced")
