"""What Slurm hides from its users. slurm.conf and slurmdbd.conf each have a PrivateData."""

import re

from scheduler.adapters.capabilities import Privacy
from scheduler.adapters.slurm.client import Client
from scheduler.adapters.slurm.replies import USES_SLURMDBD, checked_text, has_no_accounting
from scheduler.model.errors import Unreachable
from scheduler.model.privacy import Private, PrivateData

# A poll waits for this answer, so an accounting daemon that hangs is soon given up.
ACCOUNTING_TIMEOUT_SECONDS = 5

_IN_CONTROLLER = {
    "jobs": Private.JOBS,
    "usage": Private.USAGE,
    "nodes": Private.NODES,
    "partitions": Private.QUEUES,
    "reservations": Private.RESERVATIONS,
}
_IN_ACCOUNTING = {"jobs": Private.PAST_JOBS, "usage": Private.USAGE}
_SETTING = re.compile(r"^PrivateData\s*=(.*)$", re.MULTILINE)


class SlurmPrivacy(Privacy):
    def private_data(self) -> PrivateData:
        ask = Client(self.adapter).ask
        configuration = checked_text(ask("scontrol", "show", "config"))
        found = _hidden(configuration, "slurm.conf", _IN_CONTROLLER)
        if not USES_SLURMDBD.search(configuration):
            return found
        try:
            reply = ask("sacctmgr", "show", "config", timeout=ACCOUNTING_TIMEOUT_SECONDS)
            # Above this heading, sacctmgr repeats the PrivateData of slurm.conf.
            of_daemon = checked_text(reply).partition("SlurmDBD configuration")[2]
            return _hidden(of_daemon, "slurmdbd.conf", _IN_ACCOUNTING) | found
        except Unreachable:
            return {Private.PAST_JOBS: "the PrivateData of slurmdbd.conf cannot be read"} | found

    def missing_privilege(self, user: str) -> str:
        ask = Client(self.adapter).ask
        reply = ask(
            "sacctmgr", "--noheader", "--parsable2", "show", "user", user, "format=adminlevel"
        )
        level = "" if has_no_accounting(reply) else checked_text(reply)
        if re.search("Operator|Admin", level):
            return ""
        fix = f"modify user {user} set" if level.strip() else f"add user {user} account=ACCOUNT"
        return f"{user} is not an operator (sacctmgr {fix} adminlevel=operator)"


def _hidden(configuration: str, file: str, meanings: dict[str, Private]) -> dict[Private, str]:
    if not (setting := _SETTING.search(configuration)):
        raise Unreachable(f"Slurm did not tell the PrivateData of {file}.")
    words = re.findall(r"\w+", setting[1].lower())
    return {meanings[each]: f"{file} has PrivateData={each}" for each in words if each in meanings}
