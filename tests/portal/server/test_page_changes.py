"""Which changes a page hears of, and when."""

import json
import queue
from pathlib import Path

import pytest
import redis
from django.db import transaction
from django.test import Client
from websockets.exceptions import ConnectionClosed

from jobs.active.models import QueueEntry
from jobs.composer.output import log_watching
from jobs.pages import changes
from jobs.pages.redis_channel import Notice, RedisChannel
from portal.server import page_changes, socket_connections
from tests.support.portals.in_process import page_of
from tests.support.servers.redis import redis_server
from tests.support.waiting import free_port, wait_for


class Tab:
    def __init__(self, server, user):
        self.socket, self._user = server.socket("/changes/", server.as_page(user)), user.user
        assert self.socket.recv(60) == "[]"

    def wait_for(self, topic):
        """Returns the other topics that came with it or before it."""
        heard = set()
        while topic not in heard:
            heard.update(json.loads(self.socket.recv(60)))
        return heard - {topic}

    def heard(self):
        """The topics that have been announced since the last call."""
        changes.announce_now("marker", user=self._user.pk)
        return self.wait_for("marker")


@pytest.fixture(autouse=True)
def notices_in_order(monkeypatch):
    monkeypatch.setattr(changes, "SECONDS_BETWEEN_VIEWERS", 0)


def test_notice_waits_for_the_commit(jobdeck, web_server):
    tab = Tab(web_server, jobdeck)
    with transaction.atomic():
        changes.announce("kept", user=jobdeck.user.pk)
        changes.announce("another's", user=jobdeck.user.pk + 1)
        with transaction.atomic():
            changes.announce("undone", user=jobdeck.user.pk)
            transaction.set_rollback(True)
        assert tab.heard() == set()

    assert tab.heard() == {"kept"}


def test_each_step_of_a_job_is_announced(jobdeck, web_server):
    tab = Tab(web_server, jobdeck)
    job = jobdeck.new_job("until [ -e go ]; do sleep 0.1; done; echo more; sleep 900")
    assert tab.heard() == {"jobs"}
    job = jobdeck.wait_for_state(jobdeck.submit(job), "running")
    assert tab.heard() == {"jobs", "queue"}
    jobdeck.poll()
    assert tab.heard() == set()

    jobdeck.htmx.get(QueueEntry.objects.get().details_url)
    jobdeck.work()
    assert tab.heard() == {"queries"}

    log = Path(job.directory, f"slurm-{job.current_run.scheduler_id}.out")
    wait_for(log.exists)
    tail = page_of(job, "runs/1/tail/", path=log)
    assert 'data-live="1"' in jobdeck.htmx.get(tail).text
    assert not log_watching._watches
    for _ in range(3):
        answer = jobdeck.htmx.get(tail, headers={"Hears-Changes": "true"}).text
    ((topic,),) = log_watching._watches.values()
    assert f'data-live="3" data-topics="{topic}"' in answer
    Path(job.directory, "go").touch()
    assert tab.wait_for(topic) == set()
    wait_for(lambda: not log_watching._watches)

    jobdeck.call("POST", f"jobs/{job.pk}/stop")
    assert "actions" not in tab.heard()
    jobdeck.work()
    assert "actions" in tab.heard()


def test_sign_out_closes_that_sessions_socket_at_once(jobdeck, web_server, monkeypatch):
    monkeypatch.setattr(socket_connections, "IDENTIFY_EVERY_SECONDS", 3600)
    monkeypatch.setattr(socket_connections, "CONFIRMED_FOR_SECONDS", 3600)
    leaving, left = Tab(web_server, jobdeck), jobdeck.browser
    jobdeck.browser = Client()
    jobdeck.browser.force_login(jobdeck.user)
    staying = Tab(web_server, jobdeck)

    left.post("/sign-out/")

    with pytest.raises(ConnectionClosed, match="4401"):
        leaving.wait_for("nothing")
    assert staying.heard() == {"sign-in"}


def test_hidden_jobs_are_announced_only_to_their_owners_and_admins(
    jobdeck_site, web_server, monkeypatch
):
    monkeypatch.setattr(page_changes, "ACCESS_MAX_AGE_SECONDS", 0)
    jobdeck_site.configure_cluster('visibility = "own"')
    members = [jobdeck_site.member(name) for name in ("ada", "ben", "cy")]
    jobdeck_site.poll()
    ada, ben, admin = (Tab(web_server, each) for each in members)

    jobdeck_site.slurm.sbatch("ada", "--hold", "--wrap", "true")
    jobdeck_site.poll()
    assert [tab.heard() for tab in (ada, ben, admin)] == [{"queue"}, set(), {"queue"}]

    jobdeck_site.configure_cluster('visibility = "all"')
    changes.announce("queue", cluster="oakley")
    changes.announce("other", cluster="another")
    assert ben.heard() == {"queue"}


def test_many_tabs_are_left_to_a_slower_timer_for_the_queue_alone(jobdeck, web_server, monkeypatch):
    def messages_after(tab, *topics):
        for topic in topics:
            changes.announce_now(topic, user=jobdeck.user.pk)
        heard = [json.loads(tab.socket.recv(60))]
        while "jobs" not in heard[-1]:
            heard.append(json.loads(tab.socket.recv(60)))
        return heard

    monkeypatch.setattr(page_changes, "MANY_TABS", 1)
    monkeypatch.setattr(page_changes, "REFRESHES_A_SECOND", 0.45)
    first, second = Tab(web_server, jobdeck), Tab(web_server, jobdeck)
    pace_of_second = json.loads(second.socket.recv(60))
    pace_of_first, *others = messages_after(first, "queue", "jobs")
    assert others == [["jobs"]]
    assert pace_of_first != pace_of_second
    assert all(4 <= each["queue_seconds"] <= 6 for each in (pace_of_first, pace_of_second))

    second.socket.close()
    wait_for(lambda: changes.open_tabs() == 1)
    changes.announce_now("queue", cluster="local")
    assert [json.loads(first.socket.recv(60)) for _ in range(2)] == [
        {"queue_seconds": 0},
        ["queue"],
    ]


def test_notices_cross_redis_and_outlast_its_restart(tmp_path):
    port, delivered = free_port(), queue.Queue()
    url = f"redis://127.0.0.1:{port}"
    sender, receiver = RedisChannel(url, pytest.fail), RedisChannel(url, delivered.put)

    def arrives(topic):
        sender.publish([Notice("user:1", topic)] * 3)
        return [Notice("user:1", topic)] in list(delivered.queue)

    for topic in ("before", "after"):
        with redis_server(tmp_path, port), redis.Redis(host="127.0.0.1", port=port) as client:
            receiver.subscribe()
            wait_for(lambda topic=topic: arrives(topic))
            for odd in (b"\xff", b"[1]", b"[" * 100_000):
                client.publish(receiver.name, odd)
            wait_for(lambda topic=topic: arrives(f"{topic} odd messages"))
        assert not arrives(f"{topic} its end")
    sender.close()
    receiver.close()
