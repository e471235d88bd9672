"""The commands that open a shell on a node of Torque."""

from scheduler.adapters.pbs.capabilities.shells import PbsShells
from scheduler.adapters.torque.script import TorqueQsubRules


class TorqueShells(PbsShells):
    qsub = TorqueQsubRules()
