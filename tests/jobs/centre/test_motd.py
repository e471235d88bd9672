import re
from datetime import timedelta

import pytest

from jobs.centre import motd
from portal.diagnostics import centre_check
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable
from scheduler.transports.ssh import SshTransport
from tests.support.portals.in_process import words
from tests.support.portals.site import site_cluster

MOTD = "/centre/motd/"


@pytest.fixture(autouse=True)
def always_due(monkeypatch):
    monkeypatch.setattr(motd, "MAX_AGE", timedelta(0))


def after_reading(user):
    user.htmx.get(MOTD)
    user.work()
    return user.htmx.get(MOTD)


def test_worker_reads_it_and_pages_follow_the_file(jobdeck, centre, monkeypatch):
    assert jobdeck.htmx.get(MOTD).text.strip() == ""
    centre(
        f'motd = "{centre.folder}/motd"\nportal_motd = "news.md"',
        motd=b"\n  \x1b[1;31m*Down*\x1b[0m <b>\r\n    caf\xe9\r\n",
        news_md="*New* GPUs",
    )
    assert words(jobdeck.htmx.get(MOTD)) == ""
    page = after_reading(jobdeck).text
    assert ">*Down* &lt;b&gt;\n  caf\ufffd</pre>" in page
    assert "<em>New</em> GPUs" in page

    centre(motd="Up again")
    (centre.folder / "news.md").unlink()
    assert words(after_reading(jobdeck)) == "Message of the day This machine Up again"
    assert [each.step for each in centre_check.run_steps() if not each.ok] == ["portal_motd"]

    def unreachable(source):
        raise Unreachable("It is down.")

    monkeypatch.setattr(motd, "read", unreachable)
    monkeypatch.setattr(motd, "OLD_AFTER", timedelta(0))
    assert "UTC) Up again" in words(after_reading(jobdeck))


def test_personal_portal_does_not_log_in_for_it(jobdeck, centre, monkeypatch):
    monkeypatch.setattr(motd, "ASK_AGAIN_SECONDS", 0)
    monkeypatch.setattr(SshTransport, "run", lambda *_: Reply(0, b"Welcome"))
    jobdeck.configure('[clusters.far]\nscheduler = "slurm"\nhost = "127.0.0.1"\nport = 1')
    centre('motd = "/etc/motd"')
    assert words(after_reading(jobdeck)) == ""
    monkeypatch.setattr(SshTransport, "is_connected", True)
    assert "Welcome" in words(after_reading(jobdeck))


def test_site_shows_a_clusters_message_only_to_its_users(jobdeck_site, centre):
    def configure(rule):
        sshd, slurm = jobdeck_site.sshd, jobdeck_site.slurm
        ruby = site_cluster(sshd, slurm, "ruby", f"trust_names = true\n{rule}")
        jobdeck_site.configure(site_cluster(sshd, slurm) + ruby)

    configure('denied_groups = ["bio"]')
    centre('motd = { ruby = "/etc/os-release", gone = "/etc/motd" }')
    ada, cy = jobdeck_site.member("ada"), jobdeck_site.member("cy")
    assert re.search("Ruby .*NAME=", words(after_reading(ada)))
    assert words(after_reading(cy)) == ""
    configure('groups = ["nobody"]')
    assert words(ada.htmx.get(MOTD)) == ""
    assert "There is no cluster “gone”." in [each.message for each in centre_check.run_steps()]
