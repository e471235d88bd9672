"""The commands that open a shell on a node of Torque."""

from scheduler.adapters.pbs.capabilities.shells import PbsShells
from scheduler.adapters.torque.script import TorqueQsubRules


class TorqueShells(PbsShells):
    qsub = TorqueQsubRules()
    attach = ("pbs_track", "-a")

    def _start_in(self, directory: str) -> tuple[str, ...]:
        # The path itself would reach a site's submit filter through a shell, without quotes.
        return ("-d", ".")
