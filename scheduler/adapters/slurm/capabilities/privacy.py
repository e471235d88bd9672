"""What Slurm hides from its users."""

from scheduler.adapters.capabilities import Privacy
from scheduler.adapters.slurm import (
    privacy,
)
from scheduler.adapters.slurm.client import Client
from scheduler.model.privacy import PrivateData


class SlurmPrivacy(Privacy):
    def private_data(self) -> PrivateData:
        return privacy.read(Client(self.adapter).ask)

    def missing_privilege(self, user: str) -> str:
        return privacy.missing_privilege(Client(self.adapter).ask, user)
