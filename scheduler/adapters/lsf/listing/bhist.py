"""Reads finished jobs from `bhist -l`, into the fields that bjobs would have given them."""

import re
from datetime import UTC, datetime

from scheduler.adapters.lsf.replies import ERRORS, Entry
from scheduler.adapters.lsf.states import REQUEUED
from scheduler.model.commands import Reply
from scheduler.model.errors import Unreachable

# All event files (-n 0) take minutes to read at a busy site.
ARGUMENTS = ("-a", "-l", "-u", "all", "-n", "5")
TIMEOUT_SECONDS = 60

_WRAP = re.compile(r"\n {21}")  # at any character, even inside a word
_JOB = re.compile(r"^(?=Job <[0-9])", re.MULTILINE)
_EVENT = re.compile(
    r"^(\w{3} \w{3} +[0-9]+ [0-9:]{8}(?: [0-9]{4})?): (?:\[[0-9]+\] )?(.*)", re.MULTILINE
)
_DISPATCH = re.compile(r"dispatched|started", re.IGNORECASE)
_HOSTS = re.compile(r"(?:<[^<>]+> ?)+")
_END = re.compile(r"Done successfully|Exited|Completed <")
_RUN_LIMIT = re.compile(r"^ *RUNLIMIT *\n *([0-9.]+) min", re.MULTILINE)
_MAX_MEMORY = re.compile(r"^ *MAX MEM: *([^;\n]+)", re.MULTILINE)
_NONE_TO_READ = re.compile(
    r"No (matching )?job found|permission denied|no such file", re.IGNORECASE
)
_HEADING_FIELDS = {
    "JOBID": re.compile(r"^Job <([^>]*)>"),
    "JOB_NAME": re.compile(r"(?:Job Name|Command) <(.*?)>(?:, [A-Z]|$)"),
    "USER": re.compile(r", User <([^>]*)>"),
    "PROJ_NAME": re.compile(r", Project <([^>]*)>"),
    "COMMAND": re.compile(r", Command <(.*?)>(?:, [A-Z]|$)"),
}
_EVENT_FIELDS = {
    "FROM_HOST": re.compile(r"^Submitted from host <([^>]*)>"),
    "QUEUE": re.compile(r"^(?:Submitted|Switched).*? to (?:Queue )?<([^>]*)>"),
    "SUB_CWD": re.compile(r"^Submitted.*?, CWD <([^>]*)>"),
    "OUTPUT_FILE": re.compile(r"^Submitted.*?, Output File (?:\(overwrite\) )?<([^>]*)>"),
    "ERROR_FILE": re.compile(r"^Submitted.*?, Error File (?:\(overwrite\) )?<([^>]*)>"),
    "DEPENDENCY": re.compile(r"^Submitted.*?, Dependency Condition <(.*?)>(?:, [A-Z]|;|$)"),
    "CPU_USED": re.compile(r"The CPU time used is ([0-9.]+) seconds"),
    "EXEC_CWD": re.compile(r"^Running.*?Execution CWD <([^>]*)>"),
    "COMBINED_RESREQ": re.compile(r"Effective RES_REQ <(.*)>"),
    "EXIT_CODE": re.compile(r"^Exited with exit code ([0-9]+)"),
    "SIGNAL": re.compile(r"^Exited by signal ([0-9]+)"),
    "EXIT_REASON": re.compile(r"^(?:Completed <exit>|Exited).*?(TERM_\w+(?::[^;.]*)?)"),
}
_OF_ONE_ATTEMPT = (
    *("STAT", "EXIT_CODE", "SIGNAL", "EXIT_REASON"),
    *("START_TIME", "EXEC_HOST", "CPU_USED"),
)


def arguments_for(user: str, since: datetime) -> tuple[str, ...]:
    """Return bhist's arguments for a user's history. bacct is quicker, but has no exit codes."""
    return ("-a", "-l", "-u", user, "-n", "0", "-C", f"{since.astimezone(UTC):%Y/%m/%d/%H:%M},")


def read_past(reply: Reply) -> list[Entry]:
    """Return the finished jobs, or none if the site keeps its event files from users."""
    if reply.exit_code == 0 and _JOB.search(reply.text):
        return finished(reply.text)
    has_failed = reply.exit_code not in (0, 1, 255) or ERRORS.means_no_answer(reply.error_text)
    if has_failed or not _NONE_TO_READ.search(reply.complaint):
        raise Unreachable(reply.complaint)
    return []


def finished(text: str) -> list[Entry]:
    jobs = map(_entry, _JOB.split(_WRAP.sub("", text))[1:])
    return [entry for entry in jobs if "STAT" in entry and _is_final(entry)]


def _entry(text: str) -> Entry:
    heading = text.partition("\n")[0]
    entry = {"JOBINDEX": "0"} | _found(_HEADING_FIELDS, heading)
    if limit := _RUN_LIMIT.search(text):
        entry["RUNTIMELIMIT"] = limit[1]
    if memory := _MAX_MEMORY.search(text):
        entry["MAX_MEM"] = memory[1].strip()
    for date, event in _EVENT.findall(text):
        if event.startswith("Submitted"):
            entry["SUBMIT_TIME"] = date
        elif _END.match(event):
            is_done = event.startswith(("Done", "Completed <done>"))
            entry |= {"STAT": "DONE" if is_done else "EXIT", "FINISH_TIME": date}
        elif _DISPATCH.match(event) or event.startswith("Pending"):
            entry = {key: value for key, value in entry.items() if key not in _OF_ONE_ATTEMPT}
            if _DISPATCH.match(event) and (hosts := _HOSTS.search(event)):
                names = re.findall(r"[^<> ]+", hosts[0])
                entry |= {"START_TIME": date, "EXEC_HOST": ":".join(names)}
        entry |= _found(_EVENT_FIELDS, event)
    return entry


def _found(patterns: dict[str, re.Pattern[str]], text: str) -> dict[str, str]:
    return {key: match[1] for key, pattern in patterns.items() if (match := pattern.search(text))}


def _is_final(entry: Entry) -> bool:
    return not REQUEUED.search(entry.get("EXIT_REASON", ""))
