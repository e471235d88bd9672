"""The query behind the Dry run button, in which a worker asks the scheduler without the cache."""

from dataclasses import replace

from pydantic import TypeAdapter

from jobs.active.models import ClusterQuery
from jobs.active.queries.query_requests import MIN_INTERVAL, Answer, QueryTopic
from jobs.clusters.config import registry
from jobs.clusters.connecting.connections import Connection
from jobs.composer import selectors
from jobs.composer.checks import dry_run_cache
from jobs.composer.checks.job_checks import JobChecks
from jobs.composer.jobs import editing
from jobs.composer.models import Job
from scheduler.adapters.capabilities import DryRun
from scheduler.model.errors import Unreachable, Unsupported
from scheduler.model.reports import DryRunResult


def is_offered(job: Job) -> bool:
    cluster = registry.find(job.cluster)
    return cluster is not None and cluster.adapter_class.has(DryRun) and not job.is_dag


def request(job: Job) -> Answer[DryRunResult]:
    """Ask for a dry run of the job, and return the answer once a worker has it.

    An earlier answer is not returned meanwhile, because the job may have changed since.
    """
    if job.is_dag:
        raise Unsupported("A DAG has no dry run. Its checks read all its files instead.")
    if not is_offered(job):
        raise Unsupported(f"{job.cluster_title} has no dry run.")
    answer = DRY_RUN.ask(job.owner, job.cluster, job.pk, changed_at=job.updated_at)
    if answer.is_pending:
        return Answer(None, is_pending=True)
    return replace(answer, value=None) if answer.problem else answer


def _run_query(connection: Connection, query: ClusterQuery) -> DryRunResult:
    job = selectors.get_job(query.user, query.subject)
    outcome = JobChecks(job, connection, editing.read_script(job), dry_run_cache.BUTTON).dry_run
    if outcome.result is None:
        raise Unreachable(outcome.problem)
    return outcome.result


DRY_RUN = QueryTopic("dry run", TypeAdapter(DryRunResult), _run_query, MIN_INTERVAL)
