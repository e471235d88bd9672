"""Which nodes are tried, as whom and how often."""

import os
import pwd
import time

import pytest

from scheduler.adapters.base import Installation
from scheduler.adapters.slurm import SlurmAdapter
from scheduler.adapters.slurm.capabilities.usage import SlurmCommandInJob
from scheduler.model.errors import Unreachable
from scheduler.transports.local import LocalTransport
from scheduler.usage.base import RunningJob
from scheduler.usage.probe import parallel_commands
from tests.scheduler.usage.rounds import Rounds

ANSWER = r"printf 'Welcome\nbegin\nboot a\nclock 5\nload 1.5\ndaemons 1\nend\n'"
REFUSAL = "echo 'Access denied by pam_slurm_adopt' >&2; exit 255"
MANY = [f"n{number:03}" for number in range(150)]


class WithoutSstat(SlurmAdapter):
    capabilities = (SlurmCommandInJob,)


class StandIn:
    """An `ssh` that connects to nothing."""

    def __init__(self, directory):
        self.directory = directory
        env = {"PATH": f"{directory}:/usr/bin:/bin"}
        self.adapter = WithoutSstat(LocalTransport().run, Installation(env=env))
        self.does(ANSWER)

    def does(self, body):
        note = f'for node; do :; done; echo "$node" >>"{self.directory}/tried"'
        (self.directory / "ssh").write_text(f"#!/bin/sh\n{note}\n{body}\n")
        (self.directory / "ssh").chmod(0o755)

    def tried(self, rounds):
        """Run one more round, and return the logins that it tried."""
        (self.directory / "tried").write_text("")
        rounds.next()
        return sorted((self.directory / "tried").read_text().split())


@pytest.fixture
def ssh(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    return StandIn(tmp_path)


@pytest.fixture
def wait(monkeypatch):
    def wait(seconds):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + seconds)

    return wait


def test_all_nodes_are_reached_in_the_first_round(ssh):
    rounds = Rounds("auto", ssh.adapter, nodes=MANY, jobs=[])
    assert ssh.tried(rounds) == MANY
    assert sorted(each.node for each in rounds.samples) == MANY
    assert len({each.at for each in rounds.samples}) == 1
    assert rounds.problem == ""


def test_a_site_that_refuses_is_asked_seldom_and_for_two_nodes(ssh, wait):
    ssh.does(REFUSAL)
    rounds = Rounds("auto", ssh.adapter, nodes=MANY, jobs=[])
    attempts = []
    for pause in [60] * 60 + [1800] * 40:
        attempts.append(len(ssh.tried(rounds)))
        wait(pause)
    assert set(attempts) == {0, 2}
    assert sum(attempts[:60]) == 8
    assert sum(attempts[60:]) <= 10
    assert "150 nodes" in rounds.problem
    assert "pam_slurm_adopt" in rounds.problem

    ssh.does(ANSWER)
    wait(6 * 3600)
    assert ssh.tried(rounds) == MANY


def test_a_lucky_first_try_does_not_open_the_gates(ssh):
    ssh.does(f"case $node in n000) {ANSWER};; *) {REFUSAL};; esac")
    rounds = Rounds("auto", ssh.adapter, nodes=MANY, jobs=[])
    assert len(ssh.tried(rounds)) == 2 + 16
    assert ssh.tried(rounds) == ["n000"]


def test_one_broken_node_keeps_no_new_one_out(ssh, wait):
    ssh.does(f"case $node in n005) {REFUSAL};; *) {ANSWER};; esac")
    rounds = Rounds("auto", ssh.adapter, nodes=MANY[:10], jobs=[])
    assert ssh.tried(rounds) == MANY[:10]
    assert "n005" not in ssh.tried(rounds)
    wait(200)
    assert "n005" in ssh.tried(rounds)
    rounds.nodes = MANY[:11]
    assert "n010" in ssh.tried(rounds)


def test_a_firewall_that_drops_everything_is_left_alone(ssh):
    ssh.does("echo 'ssh: connect to host x port 22: Connection timed out' >&2; exit 255")
    rounds = Rounds("auto", ssh.adapter, nodes=MANY, jobs=[])
    assert (len(ssh.tried(rounds)), ssh.tried(rounds)) == (4, [])


def test_an_owner_who_is_the_polling_account_is_not_tried_again(ssh):
    ssh.does(REFUSAL)
    user = pwd.getpwuid(os.getuid()).pw_name
    jobs = [RunningJob("7", user, ("n001",))]
    rounds = Rounds("auto", ssh.adapter, nodes=["n001"], jobs=jobs, owners={user: ssh.adapter})
    assert (ssh.tried(rounds), ssh.tried(rounds)) == (["n001"], [])


def test_names_are_never_options_or_shell(ssh):
    odd = ["-oProxyCommand=true", "a b", "a;b", "$(true)", "root@n001", "n001\n", ""]
    assert ssh.tried(Rounds("auto", ssh.adapter, nodes=[*odd, "n001"], jobs=[])) == ["n001"]


def test_an_unreachable_login_node_is_a_problem_and_no_refusal(ssh):
    def run(command):
        raise Unreachable("The login node is down.")

    jobs = [RunningJob("7_1", "ada", ("n001",))]
    adapter = SlurmAdapter(run, Installation())
    for name in ("srun", "scheduler", "auto"):
        rounds = Rounds(name, adapter, nodes=["n001"], jobs=jobs, owners={"ada": adapter})
        assert rounds.next() == []
        assert "The login node is down" in rounds.problem
    rounds.adapter, rounds.jobs = ssh.adapter, []
    assert ssh.tried(rounds) == ["n001"]


@pytest.fixture
def real(compute_nodes, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    adapter = SlurmAdapter(LocalTransport().run, Installation(env=compute_nodes.env))
    return Rounds("auto", adapter, nodes=["node01", "node02", "node03"], jobs=[])


def test_a_hung_node_costs_only_its_own_figures(real, compute_nodes, monkeypatch):
    monkeypatch.setattr(parallel_commands, "EACH_SECONDS", 5)
    compute_nodes.hang("node01")
    real.next()
    assert "node01" in real.problem
    assert "no answer in time" in real.problem
    assert {each.node for each in real.next() if each.cpu_cores is not None} == {"node02", "node03"}
    assert compute_nodes.attempts.count(("root", "node01")) == 1


def test_an_unknown_host_key_is_not_accepted(real, compute_nodes):
    compute_nodes.sshd.known_hosts.write_text("")
    assert real.next() == []
    assert "Host key verification failed" in real.problem
    assert compute_nodes.sshd.known_hosts.read_text() == ""
