"""Tests a cluster step by step, and says how to mend what fails.

`jobdeck check` and the dialog that connects to a login node both show the findings.
"""

import re
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from django.conf import settings
from django.utils import timezone

from jobs.clusters.accounts import account_checks, name_conflicts, site_logins, unix_accounts
from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.clusters.models import ClusterStatus
from jobs.clusters.polls import poller_access
from jobs.clusters.users import visibility
from scheduler import terminals
from scheduler.adapters.capabilities import Privacy
from scheduler.model.commands import Command
from scheduler.model.errors import ClusterError, NotFound, Refused, Unreachable
from scheduler.model.privacy import Private
from scheduler.transports.ssh import HostKeyProblem, LoginRefused, SignInNeeded

MAX_SKEW_SECONDS = 30
ROOT_WITHOUT_PASSWORD = re.compile(r"\((ALL|root)\b.*\) .*NOPASSWD: (\w+: )*ALL\b")


@dataclass(frozen=True)
class Finding:
    """The result of one step, with advice if the step has failed."""

    step: str
    ok: bool
    message: str
    advice: str = ""
    is_skipped: bool = False  # The step could not be tried, which is no failure.


@dataclass(frozen=True)
class Step:
    """One step of a test. Its probe returns a message, or raises `ClusterError` to fail."""

    name: str
    probe: Callable[[], str]
    advice: str = ""

    def attempt(self) -> Finding:
        try:
            return Finding(self.name, True, self.probe())
        except ClusterError as problem:
            return Finding(self.name, False, str(problem), self.advice)


def run_steps(cluster: Cluster, account: str | None = None) -> Iterator[Finding]:
    """Yield each step's finding. On a site, also try the login and jobs directory of `account`."""
    connection = connections.for_polling(cluster)
    login_findings = _log_in(connection)
    yield from login_findings
    if not login_findings[-1].ok:
        return
    scheduler_steps = [
        ("commands", _commands, "Set bin to the directory that holds the scheduler's commands."),
        ("listing", _listing, "Make sure that the scheduler is up, and set env if it needs any."),
        ("other users' jobs", _other_users_jobs, ""),
    ]
    for name, probe, advice in scheduler_steps:
        yield (finding := Step(name, partial(probe, connection), advice).attempt())
        if not finding.ok:
            break
    yield Step("clock", partial(_clock, connection), "Run NTP on both machines.").attempt()
    if settings.SITE:
        yield from _passwordless_sudo(connection)
    if settings.SITE and account:
        yield (finding := Step("user", partial(_user, cluster, account)).attempt())
        if not finding.ok:
            return
        connection = Connection(cluster, site_logins.transport(cluster, account, actor="check"))
        yield from _passwordless_sudo(connection)
    advice = "Set jobs_dir to a place that the nodes can write to."
    if settings.SITE and not account:
        advice += " To try a real user's instead of the polling account's, add --user."
    yield Step("jobs directory", partial(_jobs_directory, connection), advice).attempt()
    if cluster.terminals:
        advice = (
            "The login node needs Python 3.6 or later, a /tmp that can be written, and free ptys. "
            "To go without terminals, set terminals = false."
        )
        yield Step("terminal", partial(_terminal, connection), advice).attempt()


def _log_in(connection: Connection) -> list[Finding]:
    host = connection.cluster.host
    known_key = [Finding("host key", True, "matches the one in known_hosts")] if host else []
    try:
        return [*known_key, Finding("login", True, f"as {connection.account_name()}")]
    except HostKeyProblem as problem:
        return [Finding("host key", False, str(problem))]
    except LoginRefused as problem:
        return [Finding("login", False, str(problem))]
    except SignInNeeded as problem:
        advice = "That is asked in the browser: start jobdeck serve and press Test under Clusters."
        return [Finding("login", False, str(problem), advice)]
    except ClusterError as problem:
        advice = "Check the host and port, and that a login shell starts without asking anything."
        return [Finding("login", False, str(problem), advice)]


def find_programs(connection: Connection, programs: Sequence[str]) -> set[str]:
    """Return those programs that are in the cluster's `bin`, or without one on a login's PATH."""
    script = (
        'PATH=${0:-$PATH}; for program; do type -P "$program" >/dev/null && echo "$program"; done'
    )
    command = Command(("bash", "-c", script, connection.cluster.bin or "", *programs))
    return set(connection.transport.run(command).text.split())


def _commands(connection: Connection) -> str:
    adapter = connection.adapter
    found = find_programs(connection, adapter.detection.programs)
    for program in adapter.detection.programs:
        if program not in found:
            raise NotFound(f"{adapter.command(program).argv[0]} was not found.")
    return ", ".join(adapter.detection.programs) or "built in"


def _listing(connection: Connection) -> str:
    listing = connection.adapter.list_jobs()
    if listing.unreadable:
        raise Refused(f"{len(listing.unreadable)} entries cannot be read: {listing.unreadable[0]}")
    count = sum(not job.state.is_final for job in listing.jobs)
    return f"{count:,} in the queue"


def _other_users_jobs(connection: Connection) -> str:
    cluster, adapter = connection.cluster, connection.adapter
    if not (settings.SITE or adapter.has(Privacy)):
        return "the scheduler does not tell whether it hides them"
    privacy = adapter.require(Privacy)
    private = privacy.private_data()
    if settings.SITE:
        poller_access.require_sees_all_jobs(cluster, adapter, private)
        poller_access.require_sees_all_outcomes(cluster, adapter, private)
        status = ClusterStatus(private_data=private, private_data_at=timezone.now())
        return visibility.for_ordinary_users(cluster, status).description
    if Private.JOBS in private and privacy.missing_privilege(connection.account_name()):
        return "the scheduler hides them, so you see only your own"
    return "the scheduler does not hide them"


def _clock(connection: Connection) -> str:
    before = time.time()
    reply = connection.transport.run(Command(("date", "+%s")))
    if not reply.text.strip().isdecimal():
        raise Unreachable(reply.complaint)
    theirs = int(reply.text)
    skew = max(before - theirs - 1, theirs - time.time(), 0)
    if skew > MAX_SKEW_SECONDS:
        raise Refused(f"The cluster's clock and this machine's differ by {skew:.0f} s.")
    return f"within {skew + 1:.0f} s of this machine's"


def _terminal(connection: Connection) -> str:
    return f"a shell ran on a pty on {terminals.try_out(connection.transport)}"


def _passwordless_sudo(connection: Connection) -> Iterator[Finding]:
    """Yield a failure if sudo makes the account root without a password.

    Whoever has the portal's signing key could then become root too.
    """
    with suppress(ClusterError):  # The other steps report a cluster that does not answer.
        rights = connection.transport.run(Command(("bash", "-c", "LC_ALL=C sudo -n -l"))).text
        if ROOT_WITHOUT_PASSWORD.search(rights):
            yield Finding(
                "sudo",
                False,
                f"{connection.account_name()} can become root without a password, and so could "
                "whoever has the portal's signing key.",
                "Take the account out of the group in sshd's Match line, or remove its NOPASSWD.",
            )


def _user(cluster: Cluster, name: str) -> str:
    """Check the account as a sign-in does, but try its login even after earlier refusals."""
    account = unix_accounts.look_up_person(cluster, name)
    if account is None:
        raise Refused(f"{name} has no account here, or it is closed or a system account.")
    theirs = ", ".join(account.groups)
    kept_out = cluster.why_denied(account.groups)
    if not account_checks.may_try_login(cluster, account):
        raise Refused(f"{name} is in {theirs}, but {kept_out}.")
    if doubt := name_conflicts.why_different_person(
        cluster, account, partial(unix_accounts.look_up, name=name)
    ):
        raise Refused(doubt)
    try:
        site_logins.login(cluster, account.name, actor="check").verify()
    except LoginRefused:
        site_logins.login(cluster, cluster.poll_user or "", actor="check").verify()
        raise Refused(
            f"sshd lets the polling account in, but not {name}, who is in {theirs}. Add {name} to "
            "the group in sshd's Match line. If that is not it, sshd's log gives the reason. Until "
            f"then {name} can neither use this cluster nor be an admin through it."
        ) from None
    if kept_out:
        raise Refused(f"{name} may sign in as an admin, but may not use this cluster: {kept_out}.")
    return f"sshd accepts a new login as {account.name}, in {theirs}"


def _jobs_directory(connection: Connection) -> str:
    directory = connection.jobs_directory()
    connection.files.make_directory(directory, exist_ok=True)
    probe = f"{directory}/.jobdeck-check-{secrets.token_hex(4)}"
    connection.files.write(probe, [b"\n"])
    connection.files.remove(probe)
    return f"{directory} can be written to"
