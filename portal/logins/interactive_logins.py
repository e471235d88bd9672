"""Signing in to a login node from the browser, and then testing it.

Connecting runs in a thread, which stops at each question until a request brings the answer.
Answers exist only in memory, and only until SSH has sent them.
"""

import logging
import secrets
import threading
from collections.abc import Sequence

from django.db import connection as database

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.polls import polling
from jobs.clusters.status import connection_test
from jobs.clusters.status.connection_test import Finding
from portal.logins import login_nodes
from scheduler.model.errors import ClusterError
from scheduler.transports.ssh import Question

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 120  # as long as sshd waits by default


class Conversation:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.findings: list[Finding] = []
        self.problem = ""
        self.note = ""  # on the change that is being tested
        self.is_over = False
        # With a label of its own, so that a password from an old page never goes to another host.
        self.asked: tuple[str, Question] | None = None
        self._answers: Sequence[str] | None = None
        self._changed = threading.Condition()

    def wait_for_news(self, seconds: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self.asked or self.is_over, seconds)

    def answer(self, label: str, answers: Sequence[str] | None) -> None:
        """None cancels."""
        with self._changed:
            if self.asked and self.asked[0] == label:
                fits = answers is not None and len(answers) == len(self.asked[1].prompts)
                self.asked, self._answers = None, answers if fits else None
                self._changed.notify_all()

    def hold(self) -> None:
        try:
            transport = connections.personal_transport(self.cluster.host or "", self.cluster.port)
            transport.sign_in(self._ask)
            self.cluster = login_nodes.with_scheduler(self.cluster)
            polling.hurry(self.cluster.id)
            for finding in connection_test.examine(self.cluster):
                self.findings.append(finding)
        except ClusterError as problem:
            self.problem = str(problem)
        except Exception:
            self.problem = "Jobdeck met an error of its own. Its log has the details."
            logger.exception("Signing in to %s failed", self.cluster.host)
        finally:
            database.close()
            with self._changed:
                self.is_over = True
                self._changed.notify_all()

    @property
    def went_well(self) -> bool:
        return self.is_over and not self.problem and all(each.ok for each in self.findings)

    def _ask(self, question: Question) -> Sequence[str] | None:
        with self._changed:
            self.asked = secrets.token_hex(8), question
            self._changed.notify_all()
            self._changed.wait_for(lambda: self.asked is None, PATIENCE_SECONDS)
            answers, self.asked, self._answers = self._answers, None, None
            return answers


_latest: dict[str, Conversation] = {}
_lock = threading.Lock()


def begin(cluster: Cluster, note: str = "") -> Conversation:
    """One that is under way goes on, so a second click or tab makes no second attempt."""
    with _lock:
        if cluster.id not in _latest or _latest[cluster.id].is_over:
            _latest[cluster.id] = Conversation(cluster)
            threading.Thread(target=_latest[cluster.id].hold, name="sign-in", daemon=True).start()
        _latest[cluster.id].note = note or _latest[cluster.id].note
        return _latest[cluster.id]


def latest(cluster: Cluster) -> Conversation | None:
    return _latest.get(cluster.id)


def end(cluster: Cluster) -> None:
    """Its id may go to another login node, which must not be asked this one's question."""
    with _lock:
        conversation = _latest.pop(cluster.id, None)
    if conversation and (asked := conversation.asked):
        conversation.answer(asked[0], None)
