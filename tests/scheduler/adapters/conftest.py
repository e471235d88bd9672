"""Every adapter, in each way that it can be tried.

`account` is on a real scheduler, directly or over SSH. `stage` also replays transcripts, and
runs the manual's example.
"""

import shutil
from contextlib import ExitStack, closing, nullcontext
from dataclasses import replace
from functools import cache

import pytest

from scheduler.adapters import ADAPTERS
from scheduler.adapters.base import Installation
from scheduler.adapters.declarations import Evidence
from scheduler.transports.ssh import PersonalLogin, SshTransport
from tests.support.adapters.accounts import Account, live_account
from tests.support.adapters.replay import Replay
from tests.support.schedulers.built_in_queue import BuiltInQueue
from tests.support.schedulers.miniq import EXAMPLE_ADAPTERS
from tests.support.servers.ssh_client import ssh_command
from tests.support.servers.sshd import Sshd, make_key

LIVE = [
    f"{name}-{way}"
    for name, adapter in ADAPTERS.items()
    if adapter.evidence is Evidence.LIVE
    for way in ("direct", "ssh")
]
REPLAYED = [f"{name}-replayed" for name, each in ADAPTERS.items() if each.evidence != Evidence.LIVE]
EXAMPLES = [f"{name}-direct" for name in EXAMPLE_ADAPTERS]


class LiveStage:
    def __init__(self, cluster, run):
        self.cluster, self._run = cluster, run
        self.adapter_class = ADAPTERS[cluster.scheduler]

    def scene(self, name, env=None):
        account = live_account(self.cluster, self.cluster.user, run=self._run, env=env)
        if isinstance(self.cluster, BuiltInQueue):
            account.adapter.installation = self.cluster.installation
        return account

    def dead(self):
        return self.scene("dead", self.cluster.impatient_env()), self.cluster.controller_stopped()

    def hung(self):
        account = self.scene("hung")
        run = account.adapter.run
        account.adapter.list_jobs()  # the login is not what should time out
        account.adapter.run = lambda command: run(replace(command, timeout_seconds=1))
        return account, self.cluster.controller_frozen()

    def close(self):
        self.cluster.cancel_all()


class ReplayedStage:
    def __init__(self, scheduler, directory):
        self.scheduler, self._directory = scheduler, directory
        self.adapter_class = ADAPTERS[scheduler]
        self._replay = None

    def scene(self, name):
        self._replay = Replay(self.scheduler, name)
        return Account(self.adapter_class(self._replay.run, Installation()), "ada", self._directory)

    def dead(self):
        return self.scene("dead"), nullcontext()

    def hung(self):
        return self.scene("hung"), nullcontext()

    def close(self):
        if self._replay:
            self._replay.assert_finished()


@pytest.fixture
def local(tmp_path):
    return BuiltInQueue(tmp_path)


@pytest.fixture(scope="module")
def over_ssh(tmp_path_factory):
    """Gives a user's transport."""
    ssh = tmp_path_factory.mktemp("ssh")
    key = make_key(ssh / "id_ed25519")
    with ExitStack() as stack:
        sshd = stack.enter_context(Sshd(authorized_keys=[key], config=f"SetEnv HOME={ssh}"))
        shutil.copy(sshd.known_hosts, ssh)

        @cache
        def transport(user):
            login = PersonalLogin(f"{user}@{sshd.host}", sshd.port, ssh_command(ssh))
            return stack.enter_context(closing(SshTransport(login)))

        yield transport


def _stage(request):
    name, way = request.param.split("-")
    if way == "replayed":
        return closing(ReplayedStage(name, request.getfixturevalue("tmp_path")))
    cluster = request.getfixturevalue(name)
    run = request.getfixturevalue("over_ssh")(cluster.user).run if way == "ssh" else None
    return closing(LiveStage(cluster, run))


@pytest.fixture(params=LIVE + REPLAYED + EXAMPLES)
def stage(request):
    with _stage(request) as made:
        yield made


@pytest.fixture(params=LIVE)
def account(request):
    with _stage(request) as made:
        yield made.scene("")
