"""Jobs that behave alike with and without a shared file system.

Without one, a job runs in a copy of its directory. HTCondor would send back either no
subdirectory, or every file, and so put stale copies over the logs, `.jobdeck` and the results of
other tasks. So the job gathers what it wrote in one directory, and only that is sent back.
"""

from scheduler.adapters.htcondor import arrays
from scheduler.adapters.htcondor.commands import commands_for
from scheduler.requests import JobOptions, Starter
from scheduler.scripts import bash_script

JOB_VARIABLE = "CONDOR_JOB_ID=$(Cluster).$(Process)"
LOGS = {
    "output": "output-$(Cluster).$(Process).log",
    "error": "errors-$(Cluster).$(Process).log",
    "log": "events-$(Cluster).log",
}
TRANSFER = {
    "should_transfer_files": "IF_NEEDED",
    "when_to_transfer_output": "ON_EXIT",
    "transfer_input_files": "./",
    "transfer_output_files": ".written/",
}

_ON_TIME_LIMITS = "# A job past its allowed seconds is held, and periodic_remove then ends it.\n"

# These have no quotes, which would be doubled in `arguments`.
_IS_IN_A_COPY = "[[ . -ef $_CONDOR_SCRATCH_DIR ]]"
# The inputs are dated back, since what is written within a clock tick would not be newer.
_MARK_INPUTS = (
    "mkdir .written",
    "touch -d yesterday .inputs",
    "find ./* -type f -exec touch -r .inputs {} +",
)
_GATHER = (
    r"find ./* -type f -newer .inputs ! -path ./_condor_\* ! -path ./tmp/\* ! -path ./var/tmp/\*",
    "-exec cp -l --parents -t .written {} +",
)
# For `bash -c`, followed by a name and the command to run.
WRAPPER = "; ".join(
    [
        "export PATH",
        f'{_IS_IN_A_COPY} || exec "$@"',
        *_MARK_INPUTS,
        '"$@"',
        "code=$?",
        " ".join(_GATHER),
        "exit $code",
    ]
)
_PROLOGUE = (
    "export PATH  # HTCondor starts a job without one",
    "",
    "# Where no file system is shared, as on the OSPool, the job runs in a copy of its directory.",
    "# Keep these lines: they gather the files that it writes, which job.sub then brings back.",
    f"if {_IS_IN_A_COPY}; then",
    *(f"    {line}" for line in _MARK_INPUTS),
    f'    trap \'cd "$_CONDOR_SCRATCH_DIR" &&\n        {_GATHER[0]} \\',
    f"        {_GATHER[1]}' EXIT",
    "fi",
)


def starter(body: str, options: JobOptions) -> Starter:
    variables, queue, tasks = JOB_VARIABLE, "queue", {}
    if options.array:
        batch = arrays.batch_for(options.array)
        variables, queue = f"{JOB_VARIABLE} {arrays.TASK_VARIABLE}", f"queue {batch.count}"
        tasks[arrays.INDEX_MACRO] = batch.index
        if batch.limit:
            tasks["max_materialize"] = str(batch.limit)
    sections = (
        ("", {"executable": "job.sh", **tasks, "environment": f'"{variables}"'}),
        ("", LOGS),
        (_ON_TIME_LIMITS if options.time_limit_seconds else "", commands_for(options)),
        ("# Where no file system is shared. job.sh gathers its results in .written.\n", TRANSFER),
    )
    paragraphs = [
        comment + "".join(f"{name} = {value}\n" for name, value in commands.items())
        for comment, commands in sections
        if commands
    ]
    files = {
        "job.sub": "\n".join([*paragraphs, f"{queue}\n"]),
        "job.sh": bash_script(_PROLOGUE, body),
    }
    return Starter(files, "job.sub")
