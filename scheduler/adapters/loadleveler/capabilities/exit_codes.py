"""The exit codes that jobs on LoadLeveler write down."""

import re
from collections.abc import Mapping

from scheduler.adapters.capabilities import ExitCodeFiles
from scheduler.adapters.loadleveler.ids import read_id
from scheduler.adapters.loadleveler.replies import checked_text
from scheduler.model.commands import Command
from scheduler.model.requests import PRIVATE_NAME

READ = """
[ -d "$1" ] || exit 0
cd -- "$1" || exit
for file in exit-*; do [ ! -f "$file" ] || echo "$file $(head -c 8 "$file")"; done
"""
_CODE = re.compile(r"^exit-([0-9]+) ([0-9]{1,3})$", re.MULTILINE)


class LoadLevelerExitCodeFiles(ExitCodeFiles):
    def exit_codes_left(self, directory: str, submission_id: str) -> Mapping[str, int]:
        if not (job := read_id(submission_id)):
            return {}
        folder = f"{directory}/{PRIVATE_NAME}/job-{job.submission_id}"
        reply = self.adapter.run(Command(("bash", "-c", READ, "jobdeck", folder)))
        found = _CODE.findall(checked_text(reply))
        return {f"{job.submission_id}.{step}": int(code) for step, code in found}
