"""Copies and moves between this machine and a login node, which here share their files."""

import os
import shutil
from contextlib import closing

import pytest

from jobs.clusters.connecting import connections
from jobs.files.file_tasks import between_clusters, outcomes, worker
from jobs.files.models import FileTask
from scheduler.transports.ssh import Authority, SshTransport
from tests.support.pages.files import Files, contents, make
from tests.support.portals.personal import LOCAL_CONFIG
from tests.support.servers.login_nodes import LoginNodes
from tests.support.servers.sshd import Sshd
from tests.support.waiting import wait_for

TREE = {"d": None, "d/a": os.urandom(3 * 1024**2), "d/b": b"b", "d/e": None, "d/link": "a"}


@pytest.fixture(scope="module")
def sshd(tmp_path_factory):
    with Sshd(authority=Authority.create(tmp_path_factory.mktemp("keys") / "authority")) as sshd:
        yield sshd


@pytest.fixture
def there(jobdeck, sshd, monkeypatch):
    """ada's home on the cluster `far`."""
    jobdeck.configure(f'{LOCAL_CONFIG}[clusters.far]\nscheduler = "slurm"\nhost = "far"')
    transport = SshTransport(sshd.certificate_login("ada"))
    monkeypatch.setattr(connections, "personal_transport", lambda *_: transport)
    shutil.rmtree(sshd.home("ada") / "d", ignore_errors=True)
    yield sshd.home("ada")
    transport.close()


def test_move_and_copy_back(files, jobdeck, home, there):
    make(home, TREE)

    assert files.done("move", "d", to="~", to_cluster="far")["files"] == 3

    assert (contents(home), contents(there)) == ({}, TREE)
    assert (there / "d/a").owner() == "ada"
    Files(jobdeck, "far").done("copy", "d", to="~", to_cluster="local")
    assert contents(home) == contents(there) == TREE


def test_move_onto_itself_by_way_of_another_cluster_loses_nothing(files, there):
    make(there, TREE)

    task = files.run("move", there / "d", to="~", to_cluster="far", clash="replace")

    assert "the same file" in task["problem"]
    assert contents(there) == TREE


def test_what_cannot_be_read_or_has_changed_is_not_removed(jobdeck, home, there, monkeypatch):
    make(there, {"d/closed": b"1", "d/growing": b"2", "d/plain": b"3"})
    shutil.chown(there / "d", "ada")
    (there / "d/closed").chmod(0o600)
    remove = between_clusters.item_streams.remove_originals

    def change_first(*arguments):
        (there / "d/growing").write_bytes(b"22")
        return remove(*arguments)

    monkeypatch.setattr(between_clusters.item_streams, "remove_originals", change_first)

    task = Files(jobdeck, "far").run("move", "d", to="~", to_cluster="local")

    assert task["state"] == "failed"
    assert contents(there / "d") == {"closed": b"1", "growing": b"22"}
    assert contents(home / "d") == {"growing": b"2", "plain": b"3"}


@pytest.mark.parametrize("how", ["cut", "cancelled"])
def test_move_that_stops_halfway(files, jobdeck, home, there, sshd, monkeypatch, how):
    tree = TREE | {"d/z": os.urandom(8 * 1024**2)}
    make(home, tree)
    task, note, inodes = (
        files.start("move", "d", to="~", to_cluster="far"),
        outcomes.note_progress,
        [],
    )

    def stop_in_the_last_file(stored, progress):
        if progress["bytes"] > 10 * 1024**2 and not inodes:
            wait_for((there / "d/b").exists)
            inodes.append((there / "d/a").stat().st_ino)
            sshd.drop_connections() if how == "cut" else FileTask.objects.update(is_cancelling=True)
        return note(stored, progress)

    monkeypatch.setattr(between_clusters, "NOTE_EVERY_SECONDS", 0)
    monkeypatch.setattr(outcomes, "note_progress", stop_in_the_last_file)
    jobdeck.work()

    assert contents(home) == tree
    wait_for(lambda: contents(there) == TREE)
    if how == "cut":
        (there / "d/z").write_bytes(b"written meanwhile")
        wait_for(lambda: worker.advance(task["id"]) or files.show(task)["state"] != "running")
        both = TREE | {"d/z": b"written meanwhile", "d/z-2": tree["d/z"]}
        assert (contents(home), contents(there)) == ({}, both)
        # The answer that the originals had gone may be lost too.
        FileTask.objects.update(state="running")
        worker.advance(task["id"])
        assert [(there / "d/a").stat().st_ino] == inodes
    assert files.show(task)["state"] == ("done" if how == "cut" else "cancelled")


def test_task_is_followed_on_its_own_login_node(jobdeck, sshd, tmp_path, monkeypatch, make_huge):
    jobdeck.configure('[clusters.far]\nscheduler = "slurm"\nhost = "far"')
    monkeypatch.setattr(worker, "WAIT_SECONDS", 0)
    with (
        LoginNodes(sshd.authority, tmp_path) as login,
        closing(SshTransport(login.login)) as transport,
    ):
        monkeypatch.setattr(connections, "personal_transport", lambda *_: transport)
        login.allow_ssh_between_nodes()
        files, home = Files(jobdeck, "far"), login.nodes[0].home("ada")
        make_huge(home / "huge")
        task = files.start("archive", "huge", to="huge.zip")
        worker.advance(task["id"])
        wait_for(lambda: list(home.glob(".jobdeck-*.part")))

        login.reconnect_to(2)
        jobdeck.call("DELETE", f"file-tasks/{task['id']}")
        wait_for(lambda: worker.advance(task["id"]) or files.show(task)["state"] != "running")

        assert (files.show(task)["state"], os.listdir(home)) == ("cancelled", ["huge"])
