"""Builds sbatch's command line, and reads its answer."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from scheduler.adapters.shared.replies import REQUEST_TIMEOUT_SECONDS
from scheduler.adapters.shared.sbatch_dialect import job_name
from scheduler.adapters.slurm import dependencies
from scheduler.adapters.slurm.replies import ERRORS
from scheduler.model.commands import Reply
from scheduler.model.errors import Refused, Unreachable
from scheduler.model.requests import Submission
from scheduler.sbatch.arguments import arguments_for, clashes
from scheduler.sbatch.script import readable_settings

MAX_TASK_LIST_LENGTH = 4080  # the controller takes an --array of 4,096 characters, with its limit
# While the queue is full, sbatch tries again for 120 s. Only then does it say no.
TIMEOUT_SECONDS = 120 + REQUEST_TIMEOUT_SECONDS
QUEUE_FULL = (
    "Slurm cannot take the job now. Its queue is probably full, or has no room for all the tasks "
    "of this array (MaxJobCount)."
)
IS_FULL = re.compile(
    r"(submission failed|allocation failure): "
    r"(Resource temporarily unavailable|Unable to create job record)"
)
SILENCING_ARGUMENTS = ("-Q", "--quiet", "-W", "--wait")

# A site's wrapper may drop --parsable.
_ANNOUNCED_ID = re.compile(r"^Submitted batch job ([0-9]+)\b", re.MULTILINE)
_NAMED_CLUSTER = re.compile(
    r"^(?:[0-9]+;|Submitted batch job [0-9]+ on cluster )(\S+)", re.MULTILINE
)
_PARSABLE_ID = re.compile(r"^([0-9]+)(?:;\S+)?\s*$", re.MULTILINE)
_DRY_RUN = re.compile(r"Job [0-9]+ to start at")


def as_arguments(submission: Submission) -> Submission:
    """Turn the dependencies and chosen tasks into the last arguments, which override others."""
    options, script = submission.options, submission.script_text
    own = readable_settings(script, arguments_for(options, script))
    added = []
    if submission.dependencies:
        awaited = dependencies.expression(submission.dependencies, own.get("dependency", ""))
        added.append(f"--dependency={awaited}")
    if submission.only_tasks:
        _, percent, limit = own.get("array", "").partition("%")
        added.append(f"--array={submission.only_tasks.numbers}{percent}{limit}")
    options = replace(options, arguments=(*options.arguments, *added))
    return replace(submission, options=options, dependencies=(), only_tasks=None)


def argv(sbatch: str, submission: Submission, unset: Sequence[str]) -> tuple[str, ...]:
    """Return the command. `unset` names the profile's variables that sbatch must not see."""
    script = posixpath.join(".", submission.script)  # so that -rf.sh is not an option
    clash = clashes(submission.options, submission.script_text)
    arguments = arguments_for(submission.options, submission.script_text)
    script_arguments = submission.options.script_arguments
    command = (
        *("env", *(f"-u{name}" for name in unset)),
        sbatch,
        *clash.arguments,
        *(each for each in arguments if each not in SILENCING_ARGUMENTS),
        "--parsable",
        f"--job-name={job_name(submission.name)}",
    )
    if not clash.lines:
        return (*command, script, *script_arguments)
    # No argument undoes these directives, so sbatch is fed the script with them commented out.
    edits = ";".join(f"{line}s/^/#/" for line in clash.lines)
    if script_arguments:
        command = (*command, "/dev/stdin", *script_arguments)
    return ("bash", "-c", f'sed "{edits}" "$0" | "$@"', script, *command)


def read_reply(reply: Reply) -> str:
    ids: list[str] = _ANNOUNCED_ID.findall(reply.text) or _PARSABLE_ID.findall(reply.text)
    if reply.exit_code == 0 and not ids and _DRY_RUN.search(reply.error_text):
        raise Refused(f"Nothing was submitted, because of --test-only. {reply.complaint}")
    if reply.exit_code == 1 and not ids and IS_FULL.search(reply.error_text):
        raise Refused(f"{QUEUE_FULL}\n{reply.complaint}")
    # sbatch's own codes are 1 and 255.
    if reply.exit_code in range(128, 255):
        raise Unreachable(reply.complaint)
    return ERRORS.submitted_id(reply, ids)


def cluster_in_reply(reply: Reply) -> str:
    """Return the cluster that has the job, which sbatch names only if it was told to use one."""
    return "".join(_NAMED_CLUSTER.findall(reply.text)[-1:])
