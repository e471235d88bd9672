"""Signs in to a login node from the browser, and then tests the cluster.

The connection is made in a thread, which waits at each of SSH's prompts until a request brings the
answer. Answers exist only in memory, and only until SSH has sent them.
"""

import logging
import secrets
import threading
from collections.abc import Sequence
from contextlib import suppress

from django.db import DatabaseError
from django.db import connection as database

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.polls import polling
from jobs.clusters.status import connection_test
from jobs.clusters.status.connection_test import Finding
from portal.logins import login_nodes
from scheduler.model.errors import ClusterError
from scheduler.transports.ssh import Question, QuestionKind

logger = logging.getLogger(__name__)

ANSWER_TIMEOUT_SECONDS = 120  # sshd waits this long by default.
CANCEL_SECONDS = 10


class InteractiveLogin:
    """One sign-in to a login node, shared between its thread and the requests that show it."""

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.findings: list[Finding] = []
        self.problem = ""
        self.note = ""  # A remark to show about the change of settings that is being tested.
        self.notice = ""  # What SSH says while it waits, such as to touch a security key.
        self.is_over = False
        # Each question has a random label, so that a password from an old page never goes to
        # another host.
        self.pending: tuple[str, Question] | None = None
        self._answers: Sequence[str] | None = None
        self._is_cancelled = False
        self._changed = threading.Condition()

    def wait_for_change(self, seconds: float) -> None:
        """Wait until SSH has a question or the sign-in is over, but no longer than `seconds`."""
        with self._changed:
            self._changed.wait_for(lambda: self.pending or self.is_over, seconds)

    def answer(self, label: str, answers: Sequence[str] | None) -> None:
        """Pass the user's answers to the question with this label. None cancels the sign-in."""
        with self._changed:
            if self.pending and self.pending[0] == label:
                fits = answers is not None and len(answers) == len(self.pending[1].prompts)
                self.pending, self._answers = None, answers if fits else None
                self._changed.notify_all()

    def cancel(self) -> None:
        """Stop at the next step, and wait for that if SSH is only waiting for an answer."""
        with self._changed:
            self._is_cancelled = True
            if self.pending:
                self.answer(self.pending[0], None)
                self._changed.wait_for(lambda: self.is_over, CANCEL_SECONDS)

    def run(self) -> None:
        """Sign in, find the scheduler and test the cluster. This runs in the login's own thread."""
        try:
            transport = connections.personal_transport(self.cluster.host or "", self.cluster.port)
            transport.sign_in(self._ask)
            self.notice = ""
            if self._is_cancelled:
                return
            self._use(login_nodes.without_duplicate(self.cluster))
            self.cluster = login_nodes.with_scheduler(self.cluster)
            polling.poll_soon(self.cluster.id)
            for finding in connection_test.run_steps(self.cluster):
                self.findings.append(finding)
        except ClusterError as problem:
            self.problem = str(problem)
        except Exception:
            self.problem = "Jobdeck met an error of its own. Its log has the details."
            logger.exception("Signing in to %s failed", self.cluster.host)
        finally:
            if self._is_cancelled:  # The cluster may have been removed, and connected to since.
                with suppress(DatabaseError):
                    login_nodes.disconnect_if_unused(self.cluster)
            database.close()
            with self._changed:
                self.is_over = True
                self._changed.notify_all()

    @property
    def succeeded(self) -> bool:
        return self.is_over and not self.problem and all(each.ok for each in self.findings)

    def _use(self, cluster: Cluster) -> None:
        """Go on with the cluster that the login node has turned out to be."""
        if cluster.id == self.cluster.id:
            return
        self.note = (
            f"{self.cluster.host} is the login node of {cluster.title}, which you have added "
            "before. That cluster keeps its jobs and its settings."
        )
        with _lock:
            _latest[cluster.id] = self
        self.cluster = cluster

    def _ask(self, question: Question) -> Sequence[str] | None:
        if question.kind is QuestionKind.NOTICE:
            self.notice = question.text
            return ()
        self.notice = ""
        with self._changed:
            if self._is_cancelled:
                return None
            self.pending = secrets.token_hex(8), question
            self._changed.notify_all()
            self._changed.wait_for(lambda: self.pending is None, ANSWER_TIMEOUT_SECONDS)
            answers, self.pending, self._answers = self._answers, None, None
            return answers


_latest: dict[str, InteractiveLogin] = {}
_lock = threading.Lock()


def begin(cluster: Cluster, note: str = "") -> InteractiveLogin:
    """Start a sign-in, unless a second click or tab finds one under way, and return it."""
    with _lock:
        if cluster.id not in _latest or _latest[cluster.id].is_over:
            _latest[cluster.id] = InteractiveLogin(cluster)
            threading.Thread(target=_latest[cluster.id].run, name="sign-in", daemon=True).start()
        _latest[cluster.id].note = note or _latest[cluster.id].note
        return _latest[cluster.id]


def latest(cluster_id: str) -> InteractiveLogin | None:
    return _latest.get(cluster_id)


def end(cluster: Cluster) -> None:
    """Cancel and forget the cluster's sign-in.

    The cluster's id may pass to another login node, whose dialog must not show this one's question.
    """
    with _lock:
        login = _latest.pop(cluster.id, None)
    if login:
        login.cancel()
