"""What is said to sbatch, and what its answer means."""

import posixpath
import re
from dataclasses import replace

from scheduler.adapters.replies import new_id
from scheduler.adapters.sbatch_dialect import job_name
from scheduler.adapters.slurm import dependencies
from scheduler.adapters.slurm.ids import tasks_of
from scheduler.adapters.slurm.replies import LOST_IN_TRANSIT
from scheduler.commands import Reply
from scheduler.errors import Refused, Unreachable
from scheduler.indices import Indices
from scheduler.requests import Submission
from scheduler.sbatch.arguments import arguments_for, clashes
from scheduler.sbatch.script import readable_settings

MAX_ARRAY_CHARACTERS = 4096  # the controller refuses a longer --array
SILENCING_ARGUMENTS = ("-Q", "--quiet", "-W", "--wait")

# A site's wrapper may drop --parsable.
_ANNOUNCED_ID = re.compile(r"^Submitted batch job ([0-9]+)\b", re.MULTILINE)
_PARSABLE_ID = re.compile(r"^([0-9]+)(?:;\S+)?\s*$", re.MULTILINE)
_DRY_RUN = re.compile(r"Job [0-9]+ to start at")


def as_arguments(submission: Submission) -> Submission:
    """With its dependencies and chosen tasks as the last arguments, which override any others."""
    options, script = submission.options, submission.script_text
    own = readable_settings(script, arguments_for(options, script))
    added = []
    if submission.dependencies:
        added.append(dependencies.argument(submission.dependencies, own.get("dependency", "")))
    if submission.only_tasks:
        added.append(f"--array={_only(submission.only_tasks, own.get('array', ''))}")
    options = replace(options, arguments=(*options.arguments, *added))
    return replace(submission, options=options, dependencies=(), only_tasks=())


def _only(ids: tuple[str, ...], array: str) -> str:
    if unclear := [each for each in ids if not tasks_of(each)]:
        raise Refused(
            f"Slurm does not say which tasks {unclear[0]} stands for. "
            "Enter their numbers as the array in Job Options, and submit the job again."
        )
    tasks = Indices.of(index for each in ids for part in tasks_of(each) for index in part)
    _, percent, limit = array.partition("%")
    text = f"{tasks}{percent}{limit}"
    if len(text) > MAX_ARRAY_CHARACTERS:
        raise Refused(
            f"These {len(tasks):,} tasks are too scattered for Slurm, whose list of them can have "
            f"{MAX_ARRAY_CHARACTERS:,} characters. Run them again in parts of about 600."
        )
    return text


def argv(sbatch: str, submission: Submission) -> tuple[str, ...]:
    script = posixpath.join(".", submission.script)  # so that -rf.sh is not an option
    clash = clashes(submission.options, submission.script_text)
    arguments = arguments_for(submission.options, submission.script_text)
    command = (
        sbatch,
        *clash.arguments,
        *(each for each in arguments if each not in SILENCING_ARGUMENTS),
        "--parsable",
        f"--job-name={job_name(submission.name)}",
    )
    if not clash.lines:
        return (*command, script)
    # No argument undoes these directives, so sbatch is fed the script with them commented out.
    edits = ";".join(f"{line}s/^/#/" for line in clash.lines)
    return ("bash", "-c", f'sed "{edits}" "$0" | "$@"', script, *command)


def read_reply(reply: Reply) -> str:
    ids: list[str] = _ANNOUNCED_ID.findall(reply.text) or _PARSABLE_ID.findall(reply.text)
    if reply.exit_code == 0 and not ids and _DRY_RUN.search(reply.error_text):
        raise Refused(f"Nothing was submitted, because of --test-only. {reply.complaint}")
    # sbatch's own codes are 1 and 255.
    if reply.exit_code in range(128, 255):
        raise Unreachable(reply.complaint)
    return new_id(reply, ids, LOST_IN_TRANSIT)
