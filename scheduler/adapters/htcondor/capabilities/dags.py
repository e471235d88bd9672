"""DAGs on HTCondor, which DAGMan runs as a job of its own."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from scheduler.adapters.capabilities import Dags
from scheduler.adapters.htcondor.client import Client
from scheduler.adapters.htcondor.dags import (
    checks,
    dagman_log,
    node_log,
    node_states,
    planning,
    rescue_files,
)
from scheduler.adapters.htcondor.dags.dagman_log import DagRun
from scheduler.adapters.htcondor.dags.description import MAX_FILE_BYTES, Description, describe
from scheduler.adapters.htcondor.dags.files import output_of, read_files
from scheduler.adapters.htcondor.dags.node_states import Evidence
from scheduler.adapters.htcondor.dags.submission import (
    APPLYING_OPTIONS,
    base_directory,
    option_problems,
)
from scheduler.adapters.htcondor.states import IS_DAGMAN
from scheduler.model.dags import DAG_ID, Dag, DagPlan, DagProblem, Link, Rescue
from scheduler.model.errors import Conflict, NotFound, TooLarge
from scheduler.model.records import JobRecord
from scheduler.model.requests import Submission
from scheduler.model.states import State
from scheduler.notation.quantities import format_size

_SAME_FILES = r"""
for path in "${@:2}"; do [ "$path" -ef "$1" ] && printf '%s\0' "$path"; done
"""
_LEFT_BY_A_RUN = re.compile(
    r"\.dag\.(?:rescue[0-9]{3}(?:\.old)?|lock|metrics|nodes\.log|condor\.sub"
    r"|dagman\.(?:log|out)|lib\.(?:out|err))$",
    re.IGNORECASE,
)


class HTCondorDags(Dags):
    options = APPLYING_OPTIONS

    @classmethod
    def is_left_by_a_run(cls, path: str) -> bool:
        return bool(_LEFT_BY_A_RUN.search(path))

    def check(self, submission: Submission) -> list[DagProblem]:
        found = checks.problems_in(
            self._describe(submission), self.adapter.run, submission.directory
        )
        return [*option_problems(submission.options), *found]

    def outline(self, submission: Submission) -> Dag:
        evidence = Evidence(run=DagRun(), is_over=False, attempts={}, earlier_job_ids={})
        return _dag(submission.script, self._describe(submission), evidence)

    def progress(self, job: JobRecord, path: str, text: str | None = None) -> Dag:
        runs = dagman_log.read_runs(self.adapter.run, path)
        number, is_over = int(job.submission_id), job.state.is_final
        at = dagman_log.position_of(number, runs, is_a_node=DAG_ID in dict(job.facts))
        earlier, run = (runs, DagRun()) if at is None else (runs[:at], runs[at])
        description = self._describe_run(job.directory, path, text, run)
        is_last = at == len(runs) - 1 or (at is None and all(x.id < number for x in runs))
        evidence = self._evidence(job.directory, path, run, earlier, is_last)
        # Until DAGMan starts, the log of the nodes is still that of the run before.
        ids = [int(each.job_id) for each in (evidence.attempts or {}).values() if each.job_id]
        if min(ids, default=number) < number or (at is None and not ids):
            evidence = replace(evidence, attempts=None)
        evidence = replace(evidence, is_over=is_over, was_stopped=job.state is State.CANCELLED)
        dag = _dag(posixpath.basename(path), description, evidence)
        if at is None and evidence.attempts is None and is_over and job.started_at:
            unknown = tuple(replace(each, state=State.ENDED) for each in dag.nodes)
            problem = "DAGMan's logs of this run are gone, so its nodes' outcomes are not known."
            return replace(dag, nodes=unknown, problem=problem)
        has_trouble = job.state is State.FAILED or any(
            state is State.FAILED for state, _ in run.without_job.values()
        )
        return replace(dag, problem="\n".join(run.errors)) if has_trouble else dag

    def rescue(self, submission: Submission) -> Rescue | None:
        path = _path_of(submission)
        runs = dagman_log.read_runs(self.adapter.run, path)
        return self._rescue(submission, self._describe(submission), runs)[0]

    def plan(self, submission: Submission) -> DagPlan:
        path = _path_of(submission)
        self._refuse_if_in_queue(path)
        description, runs = self._describe(submission), dagman_log.read_runs(self.adapter.run, path)
        rescue, done = self._rescue(submission, description, runs)
        plan = planning.plan_for(self.adapter, description, runs, done, submission.from_rescue)
        return replace(plan, rescue=rescue)

    def _describe(self, submission: Submission) -> Description:
        arguments = submission.options.arguments
        base = base_directory(submission.directory, submission.script, arguments)
        return describe(self.adapter.run, base, submission.script_text)

    def _describe_run(
        self, directory: str, path: str, text: str | None, run: DagRun
    ) -> Description:
        """Read the run's DAG. Of several that were submitted as one, DAGMan numbers the nodes."""
        others = [posixpath.join(directory, each) for each in run.values_of("-dag")[1:]]
        whole = Description()
        for number, each in enumerate([path, *others]):
            own = text if text is not None and not number else self._text_of(each)
            part = describe(self.adapter.run, base_directory(directory, each, run.arguments), own)
            if not others:
                return part
            for node in part.nodes.values():
                node.name = f"{number}.{node.name}"
                whole.nodes[node.name] = node
            for link, place in part.links.items():
                parents = tuple(f"{number}.{name}" for name in link.parents)
                children = tuple(f"{number}.{name}" for name in link.children)
                whole.links[Link(parents, children)] = place
        return whole

    def _text_of(self, path: str) -> str:
        if (file := read_files(self.adapter.run, [path], MAX_FILE_BYTES).get(path)) is None:
            raise NotFound(f"The DAG's file, {path}, no longer exists.")
        if file.is_cut:
            raise TooLarge(f"{path} is over {format_size(MAX_FILE_BYTES)}, and is not read.")
        return file.text

    def _evidence(
        self, directory: str, path: str, run: DagRun, earlier: Sequence[DagRun], is_last: bool
    ) -> Evidence:
        done, attempts = node_states.done_in(earlier) if run.rescue_used else set(), None
        # A later run empties the log of the nodes, and may rename or replace the rescue file.
        if is_last:
            attempts = node_log.read_attempts(self.adapter.run, run.node_log or f"{path}.nodes.log")
            used = [posixpath.join(directory, run.rescue_used)] if run.rescue_used else []
            for file in read_files(self.adapter.run, used, MAX_FILE_BYTES).values():
                done = rescue_files.done_in(file.text)
        return Evidence(
            run=run,
            is_over=True,
            attempts=attempts,
            done_earlier=done,
            earlier_job_ids={name: x for each in earlier for name, x in each.job_ids.items()},
        )

    def _rescue(
        self, submission: Submission, description: Description, runs: Sequence[DagRun]
    ) -> tuple[Rescue | None, set[str]]:
        """Return what the last run has left to continue from, and the nodes that it spares."""
        path, last = _path_of(submission), runs[-1] if runs else None
        if last and last.exit_code == 0:
            return None, set()  # Any rescue file is from before the DAG succeeded.
        done, unwritten = set[str](), ""
        if number := rescue_files.newest_number(self.adapter.run, path):
            done = rescue_files.done_in(self._text_of(rescue_files.path_of(path, number)))
        if last and not last.wrote_rescue and last.job_ids:
            evidence = self._evidence(submission.directory, path, last, runs[:-1], is_last=True)
            ordinary = {name for name, node in description.nodes.items() if node.is_ordinary}
            reached = {
                each.name
                for each in node_states.nodes_of(description, evidence)
                if each.state is State.COMPLETED and each.name in ordinary
            }
            if reached - done:
                number, done, unwritten = number + 1, reached, rescue_files.text_for(reached)
        if not number:
            return None, set()
        rescue = Rescue(
            file=posixpath.basename(rescue_files.path_of(path, number)),
            done=len(done & description.nodes.keys()),
            total=len(description.nodes),
            unwritten=unwritten,
        )
        return rescue, done

    def _refuse_if_in_queue(self, path: str) -> None:
        """Refuse a run beside one from a shell or another job, whose files it would spoil."""
        wanted = ("-constraint", f"{IS_DAGMAN} && JobStatus =!= 4")
        ads = Client(self.adapter).queue(*wanted, attributes=("ClusterId", "UserLog")).readable
        own = f"{path}.dagman.log"
        alike = {
            log: ad.amount("ClusterId")
            for ad in ads
            if posixpath.basename(log := ad.text("UserLog")) == posixpath.basename(own)
        }
        for same in output_of(self.adapter.run, _SAME_FILES, own, *alike) if alike else ():
            if job_id := alike.get(same.decode(errors="replace")):
                raise Conflict(
                    f"This DAG is still in the queue, as job {job_id}. "
                    "Stop that job or let it end, and then submit again."
                )


def _path_of(submission: Submission) -> str:
    return posixpath.join(submission.directory, submission.script)


def _dag(file: str, description: Description, evidence: Evidence) -> Dag:
    nodes = node_states.nodes_of(description, evidence)
    return Dag(file=file, nodes=nodes, links=node_states.links_of(description))
