"""What an adapter says of its scheduler, so that no page has to ask which one it has."""

from dataclasses import dataclass
from enum import StrEnum


class Feature(StrEnum):
    """Something that a template may need."""

    ARRAYS = "arrays"
    MULTI_NODE = "multi-node"


class Ability(StrEnum):
    """Something that a scheduler can tell. The value is its name in the manual."""

    OUTCOMES = "How a job ended"
    EXIT_CODE_FILES = "Exit codes kept in the job's directory"  # `exit_codes_left`
    UNIX_GROUPS = "A job's Unix group"  # else it is taken to be its owner's primary group
    ACCOUNTS = "The user's accounts"  # `list_accounts`
    QUEUES = "Queues and their limits"
    SITES = "The site where a job ran"
    ATTRIBUTES = "All attributes of a job"  # `details`, and so are the next four
    RESOURCE_USE = "Requested against used"
    EXPLANATIONS = "Why a job waits, at length"
    START_ESTIMATES = "Estimated start"
    PLACE = "Place in the queue"
    RERUN = "Failed tasks run again"  # `Submission.only_tasks`
    NEW_DEPENDENCIES = "A waiting job follows a rerun of the one before"  # `change_dependencies`
    DRY_RUN = "Dry run"  # `dry_run`
    ORIGIN = "Script and output of a job from a shell"  # `origin`
    PROCESSES = "A job's processes"  # `processes`
    PAST_JOBS = "Earlier jobs from accounting"  # `past_jobs`
    FAIR_SHARE = "The user's usage and fair share"  # `own_share`
    JOB_USAGE = "CPU and memory of a running job"  # `step_usage` or `recorded_usage`
    SPOOLED_OUTPUT = "Output fetched from the node"  # `spooled_output`
    OUTLOOK = "Free room, reservations and statistics"  # `outlook`


class Evidence(StrEnum):
    """What the adapter is tested against."""

    LIVE = "Live"
    RECORDED = "Recordings"
    PUBLISHED = "Published samples only"


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How scripts for a scheduler are written."""

    name: str  # what its directives are called: #SBATCH, or “submit file”
    variable_prefixes: tuple[str, ...]  # of the variables that only it sets for a job
    # Shell expressions that are valid between double quotes. Empty if there is none.
    job_id: str
    task_id: str = ""
    cores: str = "1"  # that the job has on its first node
    # Shell lines that name the job's nodes, and start a command on each.
    parallel_example: str = ""
    understands: tuple[str, ...] = ()  # other dialects whose directives it also reads
