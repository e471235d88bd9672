"""The commands that open a shell on a node of PBS Pro."""

from scheduler.adapters.pbs.capabilities.shells import PbsShells
from scheduler.adapters.pbspro.script import PbsProQsubRules


class PbsProShells(PbsShells):
    qsub = PbsProQsubRules()
