"""The commands that open a shell on a node of PBS Pro."""

from scheduler.adapters.pbs.capabilities.shells import PbsShells
from scheduler.adapters.pbspro.script import PbsProQsubRules
from scheduler.adapters.shared.capabilities import shells


class PbsProShells(PbsShells):
    qsub = PbsProQsubRules()
    attach = ("pbs_attach", "-p")

    def _start_in(self, directory: str) -> tuple[str, ...]:
        return ("--", "/bin/bash", "-c", shells.shell_script(directory))
