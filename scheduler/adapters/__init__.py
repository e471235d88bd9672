"""One adapter per scheduler, by the name that the configuration gives it."""

from scheduler.adapters.base import Adapter
from scheduler.adapters.gridengine import GridEngineAdapter
from scheduler.adapters.htcondor import HTCondorAdapter
from scheduler.adapters.loadleveler import LoadLevelerAdapter
from scheduler.adapters.local import LocalAdapter
from scheduler.adapters.lsf import LsfAdapter
from scheduler.adapters.moab import MoabAdapter
from scheduler.adapters.pbspro import PbsProAdapter
from scheduler.adapters.slurm import SlurmAdapter
from scheduler.adapters.torque import TorqueAdapter

ADAPTERS: dict[str, type[Adapter]] = {
    "local": LocalAdapter,
    "slurm": SlurmAdapter,
    "gridengine": GridEngineAdapter,
    "htcondor": HTCondorAdapter,
    "torque": TorqueAdapter,
    "moab": MoabAdapter,
    "pbspro": PbsProAdapter,
    "lsf": LsfAdapter,
    "loadleveler": LoadLevelerAdapter,
}
