"""Notifications that a job has ended, in the browser and through a real mail server."""

import pytest

from portal.workers import tasks
from tests.jobs.active import scripted
from tests.jobs.active.scripted import job
from tests.support.portals.in_process import page_of


def notifications_shown(jobdeck):
    tasks.recover()
    jobdeck.work()
    answer = jobdeck.htmx.post("/jobs/endings/").json()
    return [each["title"] for each in answer["ended"]], answer["awaited"]


def test_array_gives_one_message_once_even_if_the_mail_server_fails(jobdeck, mailbox, monkeypatch):
    oakley, name = scripted.install(jobdeck, monkeypatch)["oakley"], "sweep\nBcc: x@example.org"
    later = scripted.movable_clock(monkeypatch)
    oakley.queue = [job("7_1", name=name), job("7_2", name=name), job(8), job(9)]
    jobdeck.poll()
    for each in ("7_1", "7_2", "7", "9"):
        jobdeck.call("PUT", f"queue/oakley/{each}/notify")
    jobdeck.call("DELETE", "queue/oakley/9/notify")
    oakley.queue = [job("7_1", "completed", name=name), job("7_2", name=name)]
    jobdeck.poll()
    assert notifications_shown(jobdeck) == ([], True)

    mailbox.answer = "451 Try later"
    oakley.queue[1] = job("7_2", "failed", name=name, cause="exit_code", exit_code=3)
    jobdeck.poll()
    title = "sweep Bcc: x@example.org: Failed, exit code 3"
    assert notifications_shown(jobdeck) == ([title], False)
    mailbox.answer = ""
    for _ in range(2):
        later(minutes=6)
        assert notifications_shown(jobdeck) == ([], False)

    [message] = mailbox
    assert (message["Subject"], message["Bcc"]) == (title, None)
    assert message["To"] == f"{jobdeck.user.username}@example.edu"
    assert "Of its 2 tasks, 1 completed, 1 failed." in message.get_content()


@pytest.mark.parametrize(
    ("name", "addresses"), [("ada@ad.example", ["ada@ad.example"]), ("AD\\ada", [])]
)
def test_account_from_a_directory_service_is_mailed_or_promised_nothing(
    jobdeck, mailbox, name, addresses
):
    draft = jobdeck.new_job("true")
    jobdeck.user.username = name
    jobdeck.user.save()
    promise = jobdeck.htmx.post(page_of(draft, "tell/"))
    assert ("by e-mail" in str(promise.headers)) == bool(addresses)
    jobdeck.run(draft)
    notifications_shown(jobdeck)
    assert [each["To"] for each in mailbox] == addresses


def test_notification_set_on_a_draft_holds_for_every_run(jobdeck, mailbox):
    draft = jobdeck.new_job("exit 127", name="mine")
    jobdeck.htmx.post(page_of(draft, "tell/"))
    assert "data-awaited" not in jobdeck.browser.get("/jobs/").text
    for _ in range(2):
        jobdeck.run(draft)
        assert "data-awaited" in jobdeck.browser.get("/jobs/").text
        assert notifications_shown(jobdeck) == (["mine: Failed, exit code 127"], False)
    assert len(mailbox) == 2
    assert "a command was not found" in mailbox[0].get_content()
    assert page_of(draft) in mailbox[0].get_content()
