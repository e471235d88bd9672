"""Lists the parts of a job's facts. A page loads those that need the cluster after it is shown."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from jobs.help_desk.facts import cluster_facts, log_ends, sections, stored_facts
from jobs.help_desk.facts.sections import NotAnsweredYet, Section
from jobs.help_desk.selectors import AskedJob
from scheduler.adapters.shared.states import WAITING
from scheduler.model.errors import ClusterError


@dataclass(frozen=True)
class Part:
    name: str
    title: str
    source: Callable[[AskedJob], list[Section]]
    needs_cluster: bool = False

    def read(self, asked: AskedJob) -> list[Section] | None:
        """Return the part's sections, or None while the scheduler's answer is awaited."""
        try:
            found = self.source(asked)
        except NotAnsweredYet:
            return None
        except ClusterError as problem:
            found = [sections.unreadable(self.title, problem)]
        return [sections.tidied(each, asked.session) for each in found]


def of(asked: AskedJob) -> Iterator[Part]:
    yield Part("summary", "Job", stored_facts.summary)
    yield Part("diagnosis", "Diagnosis", stored_facts.diagnosis)
    if asked.entry and not asked.entry.states.isdisjoint(WAITING):
        yield Part("analysis", "Why it waits", cluster_facts.analysis, needs_cluster=True)
    if asked.job:
        yield Part("options", "Options", stored_facts.options)
    else:
        yield Part("options", "Options", cluster_facts.options, needs_cluster=True)
    is_kept = bool(asked.run and asked.run.script_text)
    yield Part("script", "Script", cluster_facts.script, needs_cluster=not is_kept)
    if asked.session:
        yield Part("app_script", "The app's script", cluster_facts.app_script, needs_cluster=True)
    if asked.run or asked.entry:
        yield Part("logs", "Logs", log_ends.read, needs_cluster=True)
