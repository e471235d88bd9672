"""One adapter per scheduler, by the name that the configuration gives it."""

from scheduler.adapters.base import Adapter
from scheduler.adapters.local import LocalAdapter
from scheduler.adapters.slurm import SlurmAdapter

ADAPTERS: dict[str, type[Adapter]] = {
    "local": LocalAdapter,
    "slurm": SlurmAdapter,
}
