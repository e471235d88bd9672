"""The environment in which Slurm's programs answer predictably."""

FIXED = {
    # Seconds since the epoch mean the same in every time zone.
    "SLURM_TIME_FORMAT": "%s",
    # Otherwise the id of an array's waiting tasks is cut at 31 characters.
    "SLURM_BITSTR_LEN": "0",
    # Otherwise older releases list an array's held and other waiting tasks as one.
    "SQUEUE_ARRAY_UNIQUE": "1",
}
FOR_READING = FIXED | {"SLURM_TIME_FORMAT": "%Y-%m-%d %H:%M:%S %Z"}
FOR_DRY_RUNS = {"SLURM_TIME_FORMAT": "%Y-%m-%dT%H:%M:%S%z"}
IN_UTC = FIXED | {"TZ": "UTC0"}  # for commands that take times as arguments

# A user's profile may set these defaults, which would hide jobs or make scancel spare them. Most
# take effect even when empty, so they are removed and not overridden.
_PREFERENCES = {
    "squeue": """
        ACCOUNT ALL ARRAY ARRAY_UNIQUE FEDERATION FORMAT FORMAT2 LICENSES LOCAL NAMES PARTITION
        PRIORITY QOS SIB SIBLING SORT STATES USERS
    """,
    "sacct": "FEDERATION FORMAT LOCAL",
    "sinfo": "ALL FEDERATION FORMAT FUTURE LOCAL PARTITION SORT",
    "scancel": """
        ACCOUNT BATCH CRON CTLD FULL HURRY INTERACTIVE NAME PARTITION QOS STATE USER VERBOSE WCKEY
    """,
    "scontrol": "ALL FEDERATION FUTURE LOCAL SIB SIBLING",
    "sprio": "FEDERATION FORMAT LOCAL SIBLING",
}
# With these, sbatch would send the job to another cluster, write other logs than its script and
# options name, or not answer until the job has ended.
NOT_FOR_SUBMITS = tuple(
    f"SBATCH_{name}" for name in ("CLUSTERS", "OUTPUT", "ERROR", "OPEN_MODE", "ARRAY_INX", "WAIT")
)


def preferences(program: str) -> list[str]:
    """Return the variables with which a user's profile can change what this program does."""
    return [f"{program.upper()}_{name}" for name in _PREFERENCES.get(program, "").split()]
