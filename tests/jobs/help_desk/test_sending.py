"""Messages to the help desk, through a real mail server."""

import pytest

from jobs.help_desk import sending
from tests.jobs.active import scripted
from tests.support.pages.help_page import HelpPage
from tests.support.portals.in_process import words
from tests.support.waiting import free_port


@pytest.fixture
def open_page(jobdeck, settings, tmp_path):
    settings.CENTRE_FILE = tmp_path / "centre.toml"
    settings.CENTRE_FILE.write_text('help_desk = "desk@example.edu"')
    job = jobdeck.new_job("echo hunter2", name="Müller's run")
    return lambda: HelpPage(jobdeck, f"jobs/{job.pk}").loaded()


def test_desk_gets_exactly_what_the_user_left(jobdeck, open_page, mailbox):
    page = open_page()
    typed = {
        "subject": "温度\r\nBcc: spy@example.org",
        "question": "Why?\r\n.\r\n<b>",
        "section": ["summary-1", "script-1"],
        "text-summary-1": "é" * 2000,
        "text-script-1": "  echo ****\r\n",
        "reply_to": "spy@example.org",
    }
    jobdeck.user.jobs.all().update(name="changed since")

    assert "Your message was sent" in words(page.send(**typed))
    [mail] = mailbox
    name = jobdeck.user.username
    text = (
        f"Why?\n.\n<b>\n\n== Job ==\n{'é' * 2000}\n\n== Script, as it is now ==\n  echo ****\n\n"
        f"Sent from Jobdeck by {name}.\n"
    )
    assert mail.get_content().replace("\r\n", "\n") == text
    assert (mail["Subject"], mail["Bcc"]) == ("温度 Bcc: spy@example.org", None)
    assert (mailbox.recipients, mail["Reply-To"]) == (["desk@example.edu"], f"{name}@example.edu")
    assert page.download().text == f"Subject: {mail['Subject']}\n\n{text}"


def test_repeats_are_sent_once_and_a_flood_is_refused(open_page, mailbox, monkeypatch):
    later = scripted.movable_clock(monkeypatch)
    page, other_tab = open_page(), open_page()
    assert "Your question: This field is required" in words(page.send(question=" "))
    assert "may have 250,000" in words(page.send(question="x" * 250_001))
    page.send()
    for each in (page, other_tab):
        assert "had already been sent" in words(each.send())
    assert "without your latest changes" in words(page.send(question="And why?"))
    assert len(mailbox) == 1

    page.send(question="And why?")
    answers = [words(open_page().send(question=str(number))) for number in range(4)]
    assert len(mailbox) == 5
    assert "You have sent 5 messages within an hour" in answers[-1]
    later(minutes=61)
    assert "was sent" in words(open_page().send(question="Later"))


def test_second_press_during_the_first_sends_nothing(open_page, mailbox, monkeypatch):
    page, deliver, answers = open_page(), sending._deliver, []
    monkeypatch.setattr(
        sending, "_deliver", lambda email: (answers.append(words(page.send())), deliver(email))
    )
    page.send()

    assert len(mailbox) == 1
    assert "It is being sent already" in answers[0]
    assert "not sent" not in answers[0]


def test_failures_are_told_as_they_are_and_can_be_tried_again(open_page, mailbox, settings):
    page = open_page()
    settings.EMAIL_PORT = free_port()
    dead = page.send()
    assert "This was not sent. The mail server cannot be used: Connection refused" in words(dead)
    assert "download it as a file, and send that to desk@example.edu" in words(dead)
    assert "HX-Retarget" not in dead.headers

    settings.EMAIL_PORT, mailbox.answer = mailbox.port, "552 Too big"
    assert "This was not sent. The mail server refused it: 552 Too big" in words(page.send())

    mailbox.answer, mailbox.hangs_up, old_token = "", True, page.fields["token"]
    assert words(page.send()).startswith("The mail server did not confirm")
    mailbox.hangs_up = False
    assert "may or may not have arrived" in words(page.send(token=old_token))
    assert len(mailbox) == 1
    assert "Your message was sent" in words(page.send())


def test_user_without_an_address_types_one(jobdeck, open_page, mailbox):
    jobdeck.user.username = "ada lovelace"
    jobdeck.user.save()
    page = open_page()

    assert "Enter a valid email" in words(page.send(reply_to="a@example.org\nBcc: b@example.org"))
    page.send(reply_to="ada@example.org")
    assert [each["Reply-To"] for each in mailbox] == ["ada@example.org"]


def test_without_mail_or_an_address_there_is_only_the_file(open_page, settings):
    page = open_page()
    assert 'href="mailto:desk@example.edu"' in page.html
    assert "hx-post" not in page.html
    file = page.download(question="Why?")
    assert file["Content-Disposition"].startswith('attachment; filename="help-mullers-run-')
    assert "\n\nWhy?\n\n== Job ==\nName: Müller's run\n" in file.text
    assert "echo hunter2" in file.text

    settings.MAIL_DOMAIN = "example.edu"
    settings.CENTRE_FILE.unlink()
    assert "your cluster's help desk" in open_page().html
    assert "This was not sent" in words(page.send())
