"""HTCondor's ids as Jobdeck's records have them, and the constraints that select their jobs.

12                  a cluster, which is HTCondor's word for a submission
12.3                one of its jobs
12.idle             those that wait and have never started, with those not yet materialised
12.held-15          those that have never started and are held with this code
12.paused           those not yet materialised, while their factory is paused
12.removed-SECONDS  those that were removed at this time, as entries in History may name them
12.4-9              those that were removed before they were materialised
12.[4-6,9]          the jobs with these numbers, removed together before they started, or chosen
"""

import json
import re
from collections.abc import Iterable, Sequence

from scheduler.adapters.htcondor.states import IS_WAITING
from scheduler.adapters.shared.ids import IdSyntax
from scheduler.model.indices import Indices

CLUSTER = re.compile(r"[1-9][0-9]{0,8}")
JOB = re.compile(rf"{CLUSTER.pattern}\.[0-9]{{1,9}}")

_RUN = r"[0-9]{1,9}(?:-[0-9]{1,9})?"
# Other text is never passed on, since condor_rm would take it for a user's name.
SYNTAX = IdSyntax(
    pattern=re.compile(
        r"(?P<job>0|[1-9][0-9]{0,17})(?:\.(?:(?P<task>0|[1-9][0-9]{0,8})|(?P<word>idle|paused)"
        r"|held-(?P<code>[0-9]{1,13})|removed-(?P<time>[0-9]{1,13})|[0-9]+-[0-9]+"
        rf"|\[(?P<tasks>{_RUN}(?:,{_RUN})*)\]))?"
    ),
    invalid="“{}” is not the id of an HTCondor job.",
)
# A constraint also meets the cluster's own ad. Removing that ends the factory, and no job.
FACTORY = "ProcId is undefined"
_NEVER_STARTED = "ProcId isnt undefined && JobStartDate is undefined"


def constraint(record_id: str) -> str:
    """Return the constraint that selects the id's jobs, or raise `InvalidId`."""
    match = SYNTAX.match(record_id)
    if record_id == match["job"]:
        return f"ClusterId == {record_id}"
    tasks = "false"
    if match["task"]:
        tasks = f"ProcId =?= {match['task']}"
    elif runs := numbers_in(record_id).ranges:
        within = " || ".join(f"ProcId >= {each.start} && ProcId < {each.stop}" for each in runs)
        tasks = f"ProcId isnt undefined && ({within})"
    elif match["word"] == "idle":
        tasks = f"{FACTORY} || {_NEVER_STARTED} && {IS_WAITING}"
    elif match["word"] == "paused":
        tasks = FACTORY
    elif match["code"]:
        tasks = f"{_NEVER_STARTED} && JobStatus == 5 && (HoldReasonCode ?: 0) == {match['code']}"
    elif match["time"]:
        tasks = f"{_NEVER_STARTED} && JobStatus == 3 && EnteredCurrentStatus == {match['time']}"
    return f"ClusterId == {match['job']} && ({tasks})"


def numbers_in(record_id: str) -> Indices:
    """Return the numbers of the jobs in an id such as 12.[4-6,9]. Other ids have none."""
    match = SYNTAX.pattern.fullmatch(record_id)
    return Indices.union(Indices.parse(match["tasks"]).ranges if match and match["tasks"] else ())


def is_range(record_id: str) -> bool:
    return "." in record_id and not JOB.fullmatch(record_id)


def any_of(record_ids: Sequence[str]) -> str:
    """Return one constraint for all these ids.

    Clusters and single jobs are put in lists, which keeps the constraint short and shallow.
    """
    clusters = [each for each in record_ids if CLUSTER.fullmatch(each)]
    jobs = [each.split(".") for each in record_ids if JOB.fullmatch(each)]
    terms = [
        f"({constraint(each)})"
        for each in record_ids
        if not (CLUSTER.fullmatch(each) or JOB.fullmatch(each))
    ]
    if clusters:
        terms.append(in_clusters(clusters))
    if jobs:
        keys = ",".join(f"{cluster}{process:0>9}" for cluster, process in jobs)
        terms.append(f"member(ClusterId * {10**9} + (ProcId ?: {-(10**18)}), {{{keys}}})")
    return " || ".join(terms)


def owned_by(user: str) -> str:
    return f"Owner =?= {json.dumps(user, ensure_ascii=False)}"


def in_clusters(clusters: Iterable[str]) -> str:
    return f"member(ClusterId, {{{','.join(clusters)}}})"
