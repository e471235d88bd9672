"""Finds the limit of a partition, QOS or association that keeps a job waiting."""

import re
from collections.abc import Iterator, Mapping

from scheduler.adapters.slurm import values
from scheduler.adapters.slurm.listing import scontrol
from scheduler.adapters.slurm.replies import Ask, checked_text
from scheduler.model.records import JobRecord

_OF_PARTITION = {
    "PartitionTimeLimit": ("MaxTime",),
    "PartitionNodeLimit": ("MinNodes", "MaxNodes", "TotalNodes"),
    "PartitionConfig": ("MaxTime", "TotalNodes", "TotalCPUs", "MaxCPUsPerNode"),
    "MaxMemPerLimit": ("MaxMemPerCPU", "MaxMemPerNode"),
    "AccountNotAllowed": ("AllowAccounts", "DenyAccounts"),
    "QOSNotAllowed": ("AllowQos", "DenyQos"),
}
_LIMIT_REASON = re.compile(
    r"(?P<holder>QOS|Assoc|)(?P<kind>Grp|Max|Min)(?P<what>\w+?)"
    r"(?P<time>RunMinutes|RunMins|Minutes|)(?:Per(?P<per>Job|Node|User|Account))?"
    r"(?:Limit|NotSatisfied)?"
)
_COUNTS = {"Jobs": "Jobs", "SubmitJob": "SubmitJobs", "SubmitJobs": "SubmitJobs"}
_COUNTS |= {"Wall": "Wall", "WallDuration": "Wall"}
_TIMES = {"": "", "Minutes": "Mins", "RunMinutes": "RunMins", "RunMins": "RunMins"}
_RESOURCES = {"memory": "mem", "unknown": ""}
# 4, 4(3) of which 3 are in use, or cpu=4(3). N stands for no limit.
_AMOUNT = re.compile(r"(?:(?P<resource>.+)=)?(?P<most>[0-9]+)(?:\((?P<used>[0-9.]+)\))?")
_RECORD = re.compile(r"^(?=ClusterName=|QOS=)", re.MULTILINE)
_HEADING = re.compile(r"^ +([^=\n]+)$", re.MULTILINE)


def named_by_reason(
    ask: Ask, reason: str, job: JobRecord, attributes: Mapping[str, str]
) -> list[str]:
    """Return a line for each setting that may be the one that the job's reason names."""
    if reason == "JobArrayTaskLimit" and (most := attributes.get("ArrayTaskThrottle")):
        return [f"Limit of the array: {most} running at once"]
    limit = _LIMIT_REASON.fullmatch(reason)
    if limit and limit["holder"] == "Assoc":
        chosen = ("flags=assoc", f"users={job.user}", f"accounts={job.account}")
    elif limit or reason in _OF_PARTITION:
        known = scontrol.partitions(ask)
        own = {name: known.get(name, {}) for name in job.queue.split(",")}
        if not limit:
            return [
                f"Limit of partition {name}: {key}={settings[key]}"
                for name, settings in own.items()
                for key in _OF_PARTITION[reason]
                if key in settings
            ]
        names = {job.qos, *(values.optional(each.get("QoS", "")) for each in own.values())}
        chosen = ("flags=qos", f"users={job.user}", f"qos={','.join(sorted(names - {''}))}")
    else:
        return []
    text = checked_text(ask("scontrol", "show", "assoc_mgr", *chosen))
    uid = attributes.get("UserId", "").partition("(")[2].removesuffix(")")
    key, resource = _setting_for(limit)
    return [
        f"Limit of {holder}: {key} {amount}"
        for holder, settings in _holders(text, job, uid)
        for amount in _amounts(settings.get(key, ""), resource)
    ]


def _setting_for(limit: re.Match[str]) -> tuple[str, str]:
    """Return the limit's name in `scontrol show assoc_mgr`, and how its resource's name begins."""
    kind, what = limit["kind"], limit["what"]
    per = "PJ" if kind == "Min" else f"P{limit['per'][0]}" if limit["per"] else ""
    if what in _COUNTS:
        return f"{kind}{_COUNTS[what]}{per}", ""
    return f"{kind}TRES{_TIMES[limit['time']]}{per}", _RESOURCES.get(what.lower(), what.lower())


def _holders(text: str, job: JobRecord, uid: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each QOS or association that applies to the job, with its settings.

    A QOS has a section for each user and account that has used it.
    """
    own = (job.account, uid, f"{job.user}({uid})")
    for record in _RECORD.split(text)[1:]:
        general, *sections = _HEADING.split(record)
        mine = (
            body for name, body in zip(sections[::2], sections[1::2], strict=True) if name in own
        )
        settings = dict(scontrol.SETTING.findall(" ".join([general, *mine])))
        user = settings.get("UserName", "").partition("(")[0]
        if record.startswith("QOS="):
            yield f"QOS {settings['QOS'].partition('(')[0]}", settings
        elif user in ("", job.user):
            account = f"account {settings.get('Account')}"
            yield f"{user} in {account}" if user else account, settings


def _amounts(value: str, resource: str) -> Iterator[str]:
    for amount in filter(None, map(_AMOUNT.fullmatch, value.split(","))):
        name = amount["resource"] or ""
        if name.startswith(resource):
            used = f", of which {amount['used']} used" if amount["used"] else ""
            yield f"{name}={amount['most']}".removeprefix("=") + used
