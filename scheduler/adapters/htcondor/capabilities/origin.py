"""What a job was submitted to HTCondor with. It keeps the submit file's name, not its text."""

import glob
import posixpath

from scheduler.adapters.capabilities import JobOrigin
from scheduler.adapters.htcondor.capabilities import one_job
from scheduler.adapters.htcondor.client import Client
from scheduler.adapters.htcondor.listing.jobs import KIBIBYTE, MEBIBYTE, job_id, runs_a_dag
from scheduler.adapters.htcondor.logs import of_dag
from scheduler.adapters.htcondor.replies import Ad
from scheduler.model.commands import Command, Run
from scheduler.model.records import JobRecord
from scheduler.model.reports import Origin
from scheduler.model.requests import JobOptions, LogPattern, Stream, distinct_logs

_DAG_OUTPUT = ".lib.out"  # DAGMan's output is named after the DAG's file, with this added.
_HEADING = "jobdeck-found"
_FIRST_FILE = f'for file; do [ -f "$file" ] && printf "{_HEADING} %s" "$file" && break; done'


class HTCondorOrigin(JobOrigin):
    def origin(self, job: JobRecord) -> Origin:
        ad = one_job.whole_ad(Client(self.adapter), job)
        if runs_a_dag(ad) and (name := ad.text("Out")).endswith(_DAG_OUTPUT):
            directory = ad.text("SUBMIT_Iwd", "Iwd")
            path = posixpath.normpath(posixpath.join(directory, name.removesuffix(_DAG_OUTPUT)))
            # DAGMan's own requests are not the DAG's, but this one argument changes its meaning.
            arguments = ("-UseDagDir",) * ("-usedagdir" in ad.text("Arguments").lower().split())
            options = JobOptions(arguments=arguments)
            return Origin(directory=directory, script=path, logs=of_dag(path), options=options)
        return Origin(
            directory=ad.text("SUBMIT_Iwd", "Iwd"),
            script=_submit_file(ad, self.adapter.run),
            # A range's ad is that of one task, and none of them has written anything.
            logs=_logs(ad) if job_id(ad) and not job.is_range else (),
            options=JobOptions(
                account=ad.text("ProjectName"),
                time_limit_seconds=ad.amount("AllowedJobDuration"),
                cores=ad.amount("RequestCpus"),
                memory_bytes=ad.amount("RequestMemory", unit=MEBIBYTE),
                gpus=ad.amount("RequestGPUs") or None,
                disk_bytes=ad.amount("RequestDisk", unit=KIBIBYTE),
                duration_category=ad.text("JobDurationCategory"),
            ),
        )


def _submit_file(ad: Ad, run: Run) -> str:
    name, directory = ad.text("JobSubmitFile"), ad.text("SUBMIT_Iwd", "Iwd")
    if name in ("", "null", "-"):  # it was described on the command line, or piped in
        return ""
    if posixpath.isabs(name):
        return posixpath.normpath(name)
    # It is relative to where condor_submit ran, which `initialdir` makes differ from Iwd.
    parent = posixpath.dirname(directory)
    places = (directory, posixpath.dirname(ad.text("Cmd")), parent, posixpath.dirname(parent))
    paths = [posixpath.normpath(posixpath.join(each, name)) for each in places if each]
    found = run(Command(("bash", "-c", _FIRST_FILE, "jobdeck", *paths))).text
    return found.partition(f"{_HEADING} ")[2] or next(iter(paths), "")


def _logs(ad: Ad) -> tuple[LogPattern, ...]:
    # Where files are transferred, a name with a directory is kept only as a remapping.
    pairs = (each.partition("=") for each in ad.text("TransferOutputRemaps").split(";"))
    remapped = {name.strip(): path.strip() for name, _, path in pairs}
    logs = []
    for stream, attribute in ((Stream.OUTPUT, "Out"), (Stream.ERRORS, "Err")):
        if (name := ad.text(attribute)) not in ("", "/dev/null"):
            path = posixpath.join(ad.text("Iwd"), remapped.get(name, name))
            logs.append((stream, glob.escape(posixpath.normpath(path))))
    return distinct_logs(logs)
