"""A session from its launch to its end, on the built-in queue."""

import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import psutil
import pytest
from django.core import mail
from django.utils import timezone

from jobs.composer.models import Run
from jobs.interactive.models import AppSession, Notice
from jobs.interactive.sessions import launching, notices
from scheduler.app_host import job_files
from scheduler.app_host.remote import activity, processes
from tests.support.apps.echo_app import ECHO, install
from tests.support.apps.neighbour import processes_of
from tests.support.session.requirements import need_program, need_tool
from tests.support.system.file_systems import fill, small_disk
from tests.support.waiting import wait_for

WITH_TOKEN = f'export TOKEN=$(cat "$token_file"); echo "Go to /?token=$TOKEN"; {ECHO}'


def told(jobdeck):
    return [each["title"] for each in jobdeck.htmx.post("/apps/notices/").json()["ended"]]


def test_script_gets_the_values_as_text_in_the_chosen_place_on_python_3_6(
    apps, jobdeck, monkeypatch
):
    monkeypatch.setattr(job_files, "PYTHONS", (need_tool("conda/bin/python3.6"),))
    place = jobdeck.home / "Müller's $(data)"
    (place / "env/bin").mkdir(parents=True)
    (jobdeck.home / ".bash_profile").write_text("echo Welcome; cd /; export XDG_RUNTIME_DIR=/gone")
    apps.install(more="parameters: {title: {}}", app="{listen: port}")
    title = "\"; touch ~/run; '温度' $HOME"

    session = apps.launch(title=title, directory=str(place), environment=f"{place}/env").ready()

    with session.client() as app:
        seen = app.get("").json()["variables"]
    assert (seen["title"], seen["PWD"], seen["VIRTUAL_ENV"]) == (title, str(place), f"{place}/env")
    assert "python3.6" in processes_of(session)[0].exe()
    assert Path(seen["XDG_RUNTIME_DIR"]).stat().st_mode & 0o777 == 0o700
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", seen["port"]))
    assert "touch" not in Run.objects.get().script_text

    job_id = session.job["id"]
    assert jobdeck.call("GET", "jobs")["count"] == 0
    assert "Launch it again from Apps" in jobdeck.request("POST", "jobs", {"copy_of": job_id}).text
    page = jobdeck.read(f"/jobs/{job_id}/output/")
    assert ("Back to Apps" in page, "Copy Job" in page) == (True, False)
    running = processes_of(session)
    apps.api.delete(f"app-sessions/{session.id}")
    assert session.wait_for("ended")["problem"] == ""
    wait_for(lambda: not Path(seen["XDG_RUNTIME_DIR"]).exists())
    assert not psutil.wait_procs(running, 60)[1]
    assert apps.api.delete(f"app-sessions/{session.id}").status_code == 204
    assert "Launch it again from Apps" in jobdeck.request("POST", f"jobs/{job_id}/submit").text

    directory = session.directory
    assert str(directory) in jobdeck.read(f"/apps/sessions/{session.id}/delete/")
    jobdeck.htmx.post(f"/apps/sessions/{session.id}/delete/")
    assert (directory.exists(), place.exists()) == (False, True)
    assert jobdeck.call("GET", "app-sessions")["count"] == 0


@pytest.mark.parametrize(
    ("script", "app", "values", "cause"),
    [
        (
            "echo Oh dear >&2; exit 3",
            "{listen: socket}",
            {},
            "before it was ready, with exit code 3",
        ),
        ("fail 'No licence is free.'", "{listen: socket}", {}, "No licence is free."),
        ("kill -KILL $$", "{listen: socket}", {}, "ran out of memory"),
        (
            ECHO,
            "{listen: socket, program: jupyter-lab}",
            {"environment": "/usr"},
            "lacks bin/jupyter-lab",
        ),
        (ECHO, "{listen: socket}", {"environment": "gone"}, "has no environment or image at /"),
        (ECHO, "{listen: socket}", {"modules": "python/3"}, "python/3 cannot be loaded"),
        (ECHO, "{listen: token}", {}, "other users of the node could use it"),
        (f"REDIRECT=/lab {ECHO}", "{listen: token}", {}, "other users of the node could use it"),
    ],
    ids=[
        "exit",
        "fail",
        "killed",
        "no program",
        "no environment",
        "no module",
        "open port",
        "redirect",
    ],
)
def test_failed_start_names_its_cause(script, app, values, cause, apps, jobdeck):
    apps.install(script=script, app=app)

    session = apps.launch(**values)

    assert cause in session.wait_for("failed")["problem"]
    assert cause in apps.card(session)
    assert ("Oh dear" in apps.card(session)) == ("Oh dear" in script)
    assert told(jobdeck) == ["Echo has failed"]


def test_full_home_is_named_at_the_start_and_at_the_launch(apps, jobdeck):
    apps.install()
    with small_disk(jobdeck.home / "jobdeck/app-sessions", 2) as disk:
        blocker = jobdeck.submit(jobdeck.new_job("#SBATCH -c 4\nsleep 600"))
        jobdeck.wait_for_state(blocker, "running")
        session = apps.launch()
        jobdeck.poll_until(lambda: "are in use" in apps.card(session))
        fill(disk / "filler")

        jobdeck.call("POST", f"jobs/{blocker.pk}/stop")

        assert "quota is full" in session.wait_for("failed")["problem"]
        assert apps.api.post("app-sessions", json={"app": "local:echo"}).status_code == 507


def test_token_stays_out_of_the_log_and_a_taken_port_is_left_for_another(apps, jobdeck):
    wait = "if [[ ! -e ~/port ]]; then echo $port >~/port.new; mv ~/port{.new,}; sleep 600; fi"
    apps.install(script=f"{wait}; {WITH_TOKEN}", app="{listen: token}")
    session = apps.launch()
    jobdeck.poll_until((jobdeck.home / "port").exists)

    with socket.create_server(("127.0.0.1", int((jobdeck.home / "port").read_text()))) as stranger:
        with session.ready().client() as app:
            assert app.get("").json()["variables"]["TOKEN"] == session.status["token"]
        stranger.setblocking(False)
        with suppress(BlockingIOError):
            while True:
                with stranger.accept()[0] as connection:
                    assert connection.recv(100) == b""
    assert "Go to /?token=(hidden)" in session.log


def test_idle_session_is_stopped_but_not_while_it_computes_or_says_it_is_busy(apps, monkeypatch):
    monkeypatch.setattr(launching, "SECONDS_IN_MINUTE", 2)
    busy = "{listen: socket, busy_path: /, busy_text: working}"
    apps.install("computing", script=f"(setsid sh -c 'while :; do :; done' &); {ECHO}")
    apps.install("busy", script=f"state=working {ECHO}", app=busy)
    apps.install("idle", script=f"state=resting {ECHO}", app=busy)
    working = [apps.launch(name, idle_minutes=1).ready() for name in ("busy", "computing")]
    idle = apps.launch("idle", idle_minutes="2.0")

    idle.wait_for("ended")

    assert "It was stopped after it had been idle for 2m" in apps.card(idle)
    assert [each.show()["state"] for each in working] == ["ready", "ready"]
    (spinning,) = [each for each in processes_of(working[1]) if each.name() == "sh"]
    spinning.kill()
    working[1].wait_for("ended")


def test_owner_is_told_once_when_it_is_ready_and_before_its_limit(apps, jobdeck, settings):
    settings.MAIL_DOMAIN = "example.edu"
    apps.ready()
    notices.recover()
    assert (told(jobdeck), told(jobdeck)) == (["Echo is ready"], [])

    Run.objects.update(started_at=timezone.now() - timedelta(minutes=20, seconds=1))
    notices.recover()
    notices.recover()
    jobdeck.work()
    assert not mail.outbox
    Notice.objects.update(mail_after=timezone.now())
    notices.recover()
    jobdeck.work()

    assert [each.subject for each in mail.outbox] == ["Echo has 10m left"]
    assert told(jobdeck) == []


def test_requeued_session_waits_and_then_opens_at_its_new_place(apps, jobdeck):
    blocker = jobdeck.submit(jobdeck.new_job("#SBATCH -c 4 --hold\nsleep 600"))
    session = apps.ready()
    with session.client() as app:
        first = app.get("").json()["variables"]["socket"]
        job_id = session.job["scheduler_id"]
        release = {"action": "release", "ids": jobdeck.show(blocker)["scheduler_id"]}
        jobdeck.call("POST", "actions", release)
        jobdeck.wait_for_state(blocker, "queued")
        jobdeck.call("POST", "actions", {"action": "requeue", "ids": job_id})
        jobdeck.wait_for_state(blocker, "running")
        session.wait_for("queued")
        assert "are in use" in apps.card(session)

        jobdeck.call("POST", f"jobs/{blocker.pk}/stop")
        session.ready()

        wait_for(lambda: app.get("").is_success)
        assert app.get("").json()["variables"]["socket"] != first


def test_app_runs_in_an_apptainer_image(apps, jobdeck):
    root, image = jobdeck.home / "root", jobdeck.home / "tools.sif"
    programs = [need_program("bash"), need_program("busybox")]
    libraries = re.findall(r"(/\S+) \(", subprocess.check_output(["ldd", *programs], text=True))
    for folder in ("bin", "www"):
        (root / folder).mkdir(parents=True)
    subprocess.run(["cp", "--parents", "--dereference", *set(libraries), root], check=True)
    subprocess.run(["cp", *programs, root / "bin"], check=True)
    for name in ("sh", "head", "httpd"):
        (root / "bin" / name).symlink_to("busybox")
    (root / "www/index.html").write_text("only in the image")
    path = f"{need_tool('apptainer/bin')}:{os.environ['PATH']}"
    subprocess.run(["apptainer", "-q", "build", image, root], env={"PATH": path}, check=True)
    (jobdeck.home / ".bash_profile").write_text(f"export PATH={path}")
    apps.install(script="exec httpd -f -p $port -h /www", app="{listen: port, program: httpd}")

    session = apps.launch(environment="~/tools.sif").ready()

    with session.client() as app:
        assert app.get("").text == "only in the image"


def test_app_with_a_port_is_not_started_where_it_cannot_be_protected(apps, jobdeck, monkeypatch):
    python = jobdeck.home / "python"
    forbid = 'echo 0 >/proc/sys/user/max_user_namespaces && exec "$@"'
    python.write_text(f"#!/bin/sh\nexec unshare -r sh -c '{forbid}' - {sys.executable} \"$@\"")
    python.chmod(0o755)
    monkeypatch.setattr(job_files, "PYTHONS", (str(python),))
    apps.install(script="touch ~/started", app="{listen: port}")

    assert "allows no private network" in apps.launch().wait_for("failed")["problem"]
    assert not (jobdeck.home / "started").exists()


def test_app_that_never_listens_is_stopped(apps, monkeypatch):
    monkeypatch.setattr(launching, "SECONDS_IN_MINUTE", 1)
    monkeypatch.setattr(job_files, "MIN_START_SECONDS", 0)
    apps.install(script="sleep 600")

    assert "never listened on $socket" in apps.launch(idle_minutes=1).wait_for("failed")["problem"]


def test_work_on_a_network_or_a_gpu_is_seen(monkeypatch, tmp_path):
    this = [processes.Process(os.getpid(), 0, "", 0)]
    with (
        socket.create_server(("127.0.0.1", 0)) as server,
        socket.create_connection(server.getsockname()) as client,
    ):
        client.sendall(bytes(5000))
        assert wait_for(
            lambda: activity.network_bytes(this)[os.fstat(client.fileno()).st_ino] >= 5000
        )

    assert not activity.uses_gpu(this)
    monkeypatch.setattr(processes, "open_files", lambda _: {"/dev/nvidia0"})
    monkeypatch.setenv("PATH", str(tmp_path))
    for script, is_busy in (("echo 0; echo 0", False), ("echo 0; echo 37", True), ("exit 9", True)):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}")
        (tmp_path / "nvidia-smi").chmod(0o755)
        assert activity.uses_gpu(this) == is_busy


def test_launch_that_is_cut_off_leaves_no_job_without_a_session(jobdeck, monkeypatch):
    install(jobdeck.home / "jobdeck/templates")
    monkeypatch.setattr(AppSession, "save", lambda _: sys.exit())

    with pytest.raises(SystemExit):
        jobdeck.request("POST", "app-sessions", {"app": "local:echo", "cluster": "local"})

    assert not jobdeck.user.jobs.exists()
