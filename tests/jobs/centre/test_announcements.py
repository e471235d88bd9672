import html
import re
from datetime import timedelta

from django.utils import timezone

from jobs.centre import announcements, config
from jobs.centre.models import Announcement
from jobs.pages.websockets import socket_path
from portal.accounts.models import AuditEvent
from tests.support.portals.in_process import words

SHOWN = "/centre/announcements/"


def in_hours(hours):
    return timezone.now() + timedelta(hours=hours)


def dismiss(user, page=None):
    page = page or user.htmx.get(SHOWN)
    return user.htmx.post(re.search(r'hx-post="(.*?/dismiss/.*?)"', page.text)[1])


def save(admin, dialog, **changes):
    """Sends the dialog of an announcement as it was opened, with these changes."""
    opened = html.unescape(re.search(r'name="opened" value="(.*?)"', dialog.text)[1])
    form = dialog.context["edit"].opened | {"opened": opened} | changes
    return admin.htmx.post(dialog.request["PATH_INFO"], form)


def test_it_shows_from_its_start_to_its_end_with_the_most_urgent_first(jobdeck):
    announcements.post("cy", text="Past", starts_at=in_hours(-2), ends_at=in_hours(-1))
    announcements.post("cy", text="Future", starts_at=in_hours(1))
    announcements.post("cy", text="**Fire**", level="danger", ends_at=in_hours(2))
    announcements.post("cy", text="<script> [a](javascript:go())")

    page = jobdeck.htmx.get(SHOWN)
    assert words(page) == "Urgent: Fire Information: <script> [a](javascript:go())"
    assert 3000 < float(re.search(r'data-changes-in="(.*?)"', page.text)[1]) <= 3600
    assert "Fire" in jobdeck.read("/tokens/")


def test_open_pages_hear_of_it(jobdeck, web_server):
    socket = web_server.socket(socket_path("changes"), web_server.as_page(jobdeck))
    assert socket.recv(30) == "[]"
    announcements.post("cy", text="Fire")
    assert socket.recv(30) == '["announcements"]'


def test_those_in_the_file_are_posted_once_and_end_when_they_leave_it(jobdeck, centre):
    first, second = (f'[[announcements]]\ntext = "{text}"\n' for text in ("One", "Two"))
    centre(first + second)
    assert words(jobdeck.htmx.get(SHOWN)) == "Information: Two Information: One"
    announcements.delete(Announcement.objects.get(text="Two").pk)
    config._readings.clear()
    assert words(jobdeck.htmx.get(SHOWN)) == "Information: One"

    centre("broken")
    assert "One" in words(jobdeck.htmx.get(SHOWN))
    centre(second + '[[announcements]]\ntext = "Three"\ndismissible = false')
    three = jobdeck.htmx.get(SHOWN)
    assert words(three) == "Information: Three"
    assert "Dismiss" not in three.text
    assert "Three" in words(
        jobdeck.htmx.post(f"/announcements/{Announcement.objects.last().pk}/dismiss/1/")
    )


def test_a_time_may_have_any_offset(jobdeck_site, centre):
    form = {"text": "Later", "level": "info", "starts_at": "2090-01-01T01:00-23:00"}
    assert jobdeck_site.member("cy").htmx.post("/announcements/new/", form).status_code == 204
    assert Announcement.objects.get().starts_at.isoformat() == "2090-01-02T00:00:00+00:00"


def test_admin_posts_edits_ends_and_deletes_and_each_user_dismisses(jobdeck_site, centre):
    ada, ben, admin = map(jobdeck_site.member, ("ada", "ben", "cy"))
    form = {"text": "Down on Monday", "level": "warning", "is_dismissible": "on"}
    for times, message in (
        ({"ends_at": in_hours(-1).isoformat()}, "That time has passed."),
        ({"starts_at": in_hours(2).isoformat(), "ends_at": in_hours(1).isoformat()}, "be after"),
        ({"starts_at": "2030-01-01T10:00"}, "Enter a date and a time."),
    ):
        assert message in words(admin.htmx.post("/announcements/new/", form | times))
    assert admin.htmx.post("/announcements/new/", form).status_code == 204
    address = f"/announcements/{Announcement.objects.get().pk}"
    for route in ("/announcements/new", *(f"{address}/{x}" for x in ("edit", "end", "delete"))):
        assert ada.htmx.post(f"{route}/", form).status_code == 403
    assert ada.browser.get("/announcements/").status_code == 403

    bens_tab, old_dialog = ben.htmx.get(SHOWN), admin.htmx.get(f"{address}/edit/")
    assert words(dismiss(ada)) == ""
    assert "Monday" in ben.read("/jobs/")
    save(admin, admin.htmx.get(f"{address}/edit/"), level="danger")
    assert "Monday" not in ada.read("/jobs/")
    save(admin, admin.htmx.get(f"{address}/edit/"), text="Down on Tuesday")
    assert "Urgent: Down on Tuesday" in ada.read("/jobs/")
    assert "Tuesday" in words(dismiss(ben, bens_tab))

    assert "changed elsewhere" in words(save(admin, old_dialog, text="Down on Friday"))
    admin.htmx.post(f"{address}/end/")
    assert save(admin, old_dialog, is_dismissible="").status_code == 204
    assert words(ben.htmx.get(SHOWN)) == ""
    assert re.search("Ended .* Down on Tuesday", admin.read("/announcements/"))
    admin.htmx.post(f"{address}/delete/")
    assert dismiss(ben, bens_tab).status_code == 200
    assert save(admin, old_dialog).status_code == 404

    done = AuditEvent.objects.filter(user="cy", outcome="done", action__endswith="announcement")
    actions = [each.action.split()[0] for each in done.order_by("pk")]
    assert actions == ["Post", "Edit", "Edit", "End", "Edit", "Delete"]

    centre("xyzzy = 1")
    assert "xyzzy" in admin.read("/jobs/")
    assert "xyzzy" not in ada.read("/jobs/")
