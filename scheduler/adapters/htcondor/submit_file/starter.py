"""Writes the submit file of a first job, which runs with and without a shared file system."""

from scheduler.adapters.htcondor.submit_file import arrays
from scheduler.adapters.htcondor.submit_file.job_options import commands_for
from scheduler.model.requests import JobOptions, Starter
from scheduler.notation.scripts import bash_script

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
}

_ON_TIME_LIMITS = "# A job past its allowed seconds is held, and periodic_remove then ends it.\n"
_ON_TRANSFER = """\
# Where no file system is shared, as on the OSPool, the job runs in a copy of this directory.
# New and changed files come back. Subdirectories do only if transfer_output_files names them.
"""


def starter(body: str, options: JobOptions) -> Starter:
    if options == JobOptions():  # a plain script also gets its subdirectories back
        return Starter({"job.sh": bash_script([], body)}, "job.sh")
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
        (_ON_TRANSFER, TRANSFER),
    )
    paragraphs = [
        comment + "".join(f"{name} = {value}\n" for name, value in commands.items())
        for comment, commands in sections
        if commands
    ]
    files = {
        "job.sub": "\n".join([*paragraphs, f"{queue}\n"]),
        "job.sh": bash_script(["export PATH  # HTCondor starts a job without one"], body),
    }
    return Starter(files, "job.sub")
