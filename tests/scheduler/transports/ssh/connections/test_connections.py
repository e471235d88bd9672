"""Sharing a connection, losing it and getting it back."""

import fcntl
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import repeat
from types import SimpleNamespace

import pytest

from scheduler.model.commands import Command, Reply
from scheduler.model.errors import NotFound, TimedOut, Unreachable
from scheduler.model.requests import Stream
from scheduler.relay import launch
from scheduler.transports.ssh import LoginRefused, remote_process
from scheduler.transports.ssh.connections import backoff, pool
from scheduler.transports.ssh.remote_process import RemoteProcess
from scheduler.workspace.folder import Folder
from scheduler.workspace.logs import Log, read_tail
from scheduler.workspace.text_files import read_text
from tests.scheduler.transports.ssh.dialogue import Person, each_client, whoami
from tests.support.waiting import wait_for

MIB = 1024 * 1024


@pytest.fixture
def clock(monkeypatch):
    """The time as the back-off sees it."""
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(backoff, "time", SimpleNamespace(monotonic=lambda: clock.now))
    return clock


def big_file(server):
    path = server.home("ada") / "big"
    path.write_bytes(bytes(8 * MIB))
    return str(path)


@pytest.mark.parametrize("limit", [4, 1])
@each_client
def test_threads_share_one_connection_within_the_channel_limit(client_machine, limit):
    server = client_machine.cluster(config=f"MaxSessions {limit}")
    transport = client_machine.to(server)
    with ThreadPoolExecutor(20) as threads:
        assert set(threads.map(whoami, [transport] * 40)) == {"ada"}
    assert server.connections_made == 1


@each_client
def test_writes_that_end_early_do_not_cost_the_connection(client_machine):
    server = client_machine.cluster()
    files = client_machine.to(server).files

    def write(_):
        with pytest.raises(NotFound):
            files.write(f"{server.home('ada')}/gone/file", repeat(b"data"))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(write, range(100)))
    assert server.connections_made == 1


@each_client
def test_host_that_allows_no_commands(client_machine):
    with pytest.raises(Unreachable, match="lets it run nothing"):
        whoami(client_machine.to(client_machine.cluster(config="MaxSessions 0")))


@pytest.fixture
def without_python(monkeypatch):
    monkeypatch.setattr(launch, "PYTHONS", ("no-such-python",))


@pytest.mark.parametrize(
    ("limit", "has_python", "transfers"), [(10, True, 6), (1, True, 6), (2, False, 1)]
)
def test_downloads_leave_channels_for_commands(
    client_machine, request, limit, has_python, transfers
):
    if not has_python:
        request.getfixturevalue("without_python")
    server = client_machine.cluster(config=f"MaxSessions {limit}")
    transport = client_machine.to(server, wait_seconds=1)
    path = big_file(server)
    downloads = [transport.files.read(path) for _ in range(transfers)]
    assert all(next(download) for download in downloads)

    with pytest.raises(Unreachable, match="busy"):
        next(transport.files.read(path))
    assert whoami(transport) == "ada"
    assert transport.files.stat(path).size == 8 * MIB

    downloads.pop().close()
    assert next(transport.files.read(path))


def test_opposite_fetches_with_one_channel_each(client_machine, without_python):
    servers = [client_machine.cluster(config="MaxSessions 1") for _ in range(2)]
    one, other = (
        (client_machine.to(server).files, os.path.dirname(big_file(server))) for server in servers
    )

    def fetch(number, origin, destination):
        (origin_files, source), (files, home) = origin, destination
        files.make_directory(f"{home}/{number}")
        entries = [origin_files.stat(f"{source}/big")]
        files.fetch(origin_files, source, entries, f"{home}/{number}")
        return os.path.getsize(f"{home}/{number}/big")

    with ThreadPoolExecutor(3) as threads:
        sizes = threads.map(fetch, range(3), [one, other, one], [other, one, one])
        assert list(sizes) == [8 * MIB] * 3


@each_client
def test_one_session_carries_commands_as_sshd_would_and_outlives_its_relay(client_machine):
    server = client_machine.cluster(config="MaxSessions 1")
    transport = client_machine.to(server)
    path, data = f"{server.home('ada')}/file", os.urandom(3 * MIB)

    reply = transport.run(Command(("sh", "-c", "pwd; printf err >&2; exit 255")))
    assert reply == Reply(255, f"{server.home('ada')}\n".encode(), b"err")
    transport.files.write(path, [data])
    assert b"".join(transport.files.read(path)) == data
    with pytest.raises(Unreachable, match="killed"):
        transport.run(Command(("sh", "-c", "kill -KILL $$")))
    with pytest.raises(TimedOut):
        transport.run(Command(("sleep", "600"), timeout_seconds=0.2))

    (relay,) = server.connection_processes()[-1].children()
    relay.kill()
    wait_for(lambda: not relay.is_running())
    assert whoami(transport) == "ada"
    assert server.connections_made == 1


@each_client
def test_exit_code_255_is_the_commands_own(client_machine):
    transport = client_machine.to(client_machine.cluster())
    assert transport.run(Command(("sh", "-c", "exit 255"))).exit_code == 255


def test_reading_a_folder_costs_few_commands(client_machine):
    server = client_machine.cluster()
    (server.home("ada") / "job.sh").write_text("true\n")
    folder = Folder(client_machine.to(server).files, str(server.home("ada")))
    folder.files.home()  # This connects.

    def cost(work, *arguments):
        before = server.log.count("Starting session")
        work(*arguments)
        return server.log.count("Starting session") - before

    assert cost(folder.list) == cost(folder.exists, "") == cost(folder.stat, "job.sh") == 1
    assert cost(read_text, folder, "job.sh", 100) == 2
    place = f"{folder.root}/job.sh"
    assert cost(read_tail, folder.files, Log(Stream.OUTPUT, place, place, 5, 0)) == 1


def test_copy_and_home_cost_few_commands(client_machine):
    server = client_machine.cluster()
    files = client_machine.to(server).files
    source = server.home("ada") / "source"
    for number in range(200):
        (source / str(number)).mkdir(parents=True)
        (source / str(number) / "file").touch()
    files.make_directory(f"{files.home()}/copy")
    entries = list(files.walk(str(source)))

    before = server.log.count("Starting session")
    files.copy(str(source), entries, f"{files.home()}/copy")
    assert server.log.count("Starting session") - before == 2
    assert len(list(server.home("ada").glob("copy/*/file"))) == 200


@each_client
def test_restart_between_commands_goes_unnoticed(client_machine):
    server = client_machine.cluster()
    transport = client_machine.to(server)
    whoami(transport)
    server.stop()
    server.start()
    assert whoami(transport) == "ada"


@pytest.mark.parametrize("mishap", ["drop_connections", "freeze_connections"])
@each_client
def test_command_that_started_is_never_repeated(client_machine, mishap):
    server = client_machine.cluster()
    transport = client_machine.to(server, silence_seconds=2)
    runs = server.home("ada") / "runs"
    script = f"echo run >> {runs}; while [ -e {runs} ]; do sleep 0.1; done"
    with ThreadPoolExecutor() as threads:
        result = threads.submit(transport.run, Command(("sh", "-c", script), timeout_seconds=600))
        wait_for(runs.exists)
        getattr(server, mishap)()
        with pytest.raises(Unreachable, match="may or may not have taken effect"):
            result.result(60)
    assert whoami(transport) == "ada"
    assert runs.read_text() == "run\n"


@each_client
def test_killed_command_has_no_known_outcome(client_machine):
    with pytest.raises(Unreachable, match="killed"):
        client_machine.to(client_machine.cluster()).run(Command(("sh", "-c", "kill -KILL $$")))


@pytest.mark.parametrize(
    ("client", "through_jump_host"), [("paramiko", False), ("openssh", False), ("openssh", True)]
)
def test_silent_link_is_replaced_before_the_next_command(client_machine, through_jump_host):
    server = nearest = client_machine.cluster()
    if through_jump_host:
        nearest = client_machine.cluster()
        client_machine.config.write_text(
            f"Match user ada\n ProxyJump ben@{nearest.host}:{nearest.port}\n"
        )
    transport = client_machine.to(server, silence_seconds=2)
    whoami(transport)
    nearest.freeze_connections()
    assert whoami(transport) == "ada"
    assert server.connections_made == 2


@each_client
def test_quiet_connection_is_kept_alive(client_machine):
    server = client_machine.cluster(config="LogLevel DEBUG1")
    transport = client_machine.to(server, silence_seconds=2)
    whoami(transport)
    wait_for(lambda: server.log.count("rtype keepalive@openssh.com") >= 4)
    assert whoami(transport) == "ada"
    assert server.connections_made == 1


@pytest.mark.parametrize("mishap", ["drop_connections", "freeze_connections"])
@each_client
def test_upload_cut_off_leaves_the_old_file_and_no_draft(client_machine, mishap):
    server = client_machine.cluster()
    files = client_machine.to(server, silence_seconds=2).files
    home = server.home("ada")
    files.write(f"{home}/file", [b"old"])

    def upload():
        yield bytes(MIB)
        wait_for(lambda: any(draft.stat().st_size for draft in home.glob(".jobdeck-*")))
        getattr(server, mishap)()
        yield from repeat(bytes(MIB))

    with pytest.raises(Unreachable):
        files.write(f"{home}/file", upload())
    server.drop_connections()
    wait_for(lambda: os.listdir(home) == ["file"])
    assert (home / "file").read_text() == "old"


@each_client
def test_download_cut_off_does_not_look_complete(client_machine):
    server = client_machine.cluster()
    download = client_machine.to(server).files.read(big_file(server))
    next(download)
    server.drop_connections()
    with pytest.raises(Unreachable):
        list(download)


@each_client
@pytest.mark.parametrize("limit", [10, 1])
def test_exit_code_does_not_vouch_for_output_that_was_still_on_its_way(client_machine, limit):
    server = client_machine.cluster(config=f"MaxSessions {limit}")
    transport = client_machine.to(server)
    ended = server.home("ada") / "ended"
    # The output goes on after the script has exited, as the last of it always does.
    script = f"{{ while kill -0 $$; do sleep 0.01; done; touch {ended}; yes; }} 2>&- &"

    with transport.start_script(script) as process:
        wait_for(ended.exists)
        assert whoami(transport) == "ada"  # The exit code has arrived before this answer.
        server.drop_connections()
        with pytest.raises(Unreachable, match="was lost"):
            process.finish()


@each_client
def test_transfer_that_makes_no_progress_is_given_up(client_machine):
    server = client_machine.cluster()
    transport = client_machine.to(server, stall_seconds=1)
    download = transport.files.read(big_file(server))
    next(download)
    children = server.connection_processes()[-1].children()
    (reader,) = [child for child in children if child.name() == "dd"]
    reader.suspend()
    try:
        with pytest.raises(Unreachable, match="no answer within 1 s"):
            list(download)
    finally:
        reader.kill()
    assert whoami(transport) == "ada"


def test_failed_connects_back_off_and_keep_their_message(client_machine, clock, tmp_path):
    attempts = tmp_path / "attempts"
    server = client_machine.cluster()
    client_machine.config.write_text(
        f"ProxyCommand sh -c 'echo >> {attempts}; echo no route >&2'\n"
    )
    transport = client_machine.to(server)
    for clock.now in range(64):
        with pytest.raises(Unreachable, match="no route"):
            whoami(transport)
    assert attempts.read_text().count("\n") == len([0, 1, 3, 7, 15, 31, 63])
    assert not transport.needs_sign_in

    client_machine.config.unlink()
    transport.sign_in(Person())
    assert whoami(transport) == "ada"


def test_no_one_waits_for_a_host_that_was_silent(client_machine, clock, tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "SLOW_SECONDS", 0)
    server = client_machine.cluster()
    client_machine.config.write_text("ProxyCommand sh -c 'echo timed out >&2'\n")
    transport = client_machine.to(server)
    with pytest.raises(Unreachable, match="timed out"):
        whoami(transport)

    attempts, released = tmp_path / "attempts", tmp_path / "released"
    hang = f"echo >> {attempts}; until [ -e {released} ]; do sleep 0.1; done"
    client_machine.config.write_text(f"ProxyCommand sh -c '{hang}'\n")
    clock.now += 1
    for _ in range(3):
        with pytest.raises(Unreachable, match="timed out"):
            whoami(transport)
        wait_for(attempts.exists)
    assert attempts.read_text() == "\n"

    def is_back():
        clock.now += 1
        with suppress(Unreachable):
            return whoami(transport) == "ada"

    client_machine.config.unlink()
    released.touch()
    wait_for(is_back)


@each_client
def test_server_that_was_down_is_found_again(client_machine, clock):
    server = client_machine.cluster()
    transport = client_machine.to(server)
    server.stop()
    with pytest.raises(Unreachable, match="Connection refused") as failure:
        whoami(transport)
    assert failure.type is Unreachable
    server.start()
    clock.now += 1
    assert whoami(transport) == "ada"


def test_refused_certificate_is_tried_four_times_in_ten_minutes(
    start_sshd, ssh_transport, authority, clock
):
    server = start_sshd()
    transport = ssh_transport(server.certificate_login("ada", authority=authority))
    for clock.now in range(600):
        with pytest.raises(LoginRefused):
            whoami(transport)
    assert server.connections_made == 4
    assert not transport.needs_sign_in


@each_client
def test_closing_is_final_and_leaves_nothing_running(client_machine):
    server = client_machine.cluster()
    before = set(threading.enumerate())
    transport = client_machine.to(server)
    download = transport.files.read(big_file(server))
    next(download)
    transport.close()
    with pytest.raises(Unreachable):
        list(download)
    with pytest.raises(Unreachable, match="closed"):
        whoami(transport)
    wait_for(lambda: set(threading.enumerate()) <= before and not server.connection_processes())


def test_command_that_the_server_ends_first_has_timed_out(client_machine, monkeypatch):
    """The server's clock starts when the channel opens, which a busy portal notices late."""
    transport = client_machine.to(client_machine.cluster())
    real = RemoteProcess.__init__

    def begin_late(self, channel, host, seconds, **options):
        real(self, channel, host, seconds + 600, **options)

    monkeypatch.setattr(RemoteProcess, "__init__", begin_late)
    with pytest.raises(TimedOut):
        transport.run(Command(("sleep", "600"), timeout_seconds=0.2))


@pytest.mark.parametrize(("has_worked", "connections"), [(True, 2), (False, 1)])
def test_shells_that_hang_at_their_start_do_not_pile_up(
    start_sshd, ssh_transport, authority, monkeypatch, has_worked, connections
):
    monkeypatch.setattr(remote_process, "GRACE_SECONDS", 0)
    server = start_sshd(authority=authority, config="MaxSessions 4")
    transport = ssh_transport(server.certificate_login("ada"), wait_seconds=0.1)
    if has_worked:
        whoami(transport)
    home = server.home("ada")
    (home / "lock").touch()
    (home / ".bashrc").write_text("flock --shared ~/lock true\n")

    with (home / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for _ in range(14):
            with pytest.raises(Unreachable):
                transport.run_script("true", 0.05)
        assert server.connections_made == connections

    def works_again():
        with suppress(Unreachable):
            return whoami(transport) == "ada"

    wait_for(works_again)
