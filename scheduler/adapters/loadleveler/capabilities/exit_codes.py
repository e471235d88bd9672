"""The exit codes that jobs on LoadLeveler write down."""

from collections.abc import Mapping

from scheduler.adapters.capabilities import ExitCodeFiles
from scheduler.adapters.loadleveler import (
    exit_codes,
)
from scheduler.adapters.loadleveler.ids import read_id


class LoadLevelerExitCodeFiles(ExitCodeFiles):
    def exit_codes_left(self, directory: str, submission_id: str) -> Mapping[str, int]:
        if not (job := read_id(submission_id)):
            return {}
        return exit_codes.read_codes(self.adapter.run(exit_codes.read_command(directory, job)), job)
