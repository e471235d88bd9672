"""What is said to sbatch, and what its answer means."""

import posixpath
import re

from scheduler.adapters.replies import new_id
from scheduler.adapters.slurm.replies import LOST_IN_TRANSIT
from scheduler.commands import Reply
from scheduler.errors import Refused, Unreachable
from scheduler.requests import Submission
from scheduler.sbatch.arguments import arguments_for, clashes

# Leaves room for the rest of a file name that has the job's name in it, by %x.
MAX_NAME_BYTES = 200
SILENCING_ARGUMENTS = ("-Q", "--quiet", "-W", "--wait")

# A site's wrapper may drop --parsable.
_ANNOUNCED_ID = re.compile(r"^Submitted batch job ([0-9]+)\b", re.MULTILINE)
_PARSABLE_ID = re.compile(r"^([0-9]+)(?:;\S+)?\s*$", re.MULTILINE)
_DRY_RUN = re.compile(r"Job [0-9]+ to start at")


def job_name(name: str) -> str:
    """Slurm takes any name, but one with a slash makes a job with `--output=%x.out` fail."""
    plain = "".join(each if each.isprintable() and each != "/" else "_" for each in name.strip())
    return plain.encode()[:MAX_NAME_BYTES].decode(errors="ignore") or "job"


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
