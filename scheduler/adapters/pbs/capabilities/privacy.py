"""What Torque or PBS Pro hides from its users."""

from scheduler.adapters.capabilities import Privacy
from scheduler.adapters.pbs import queues
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.model.privacy import PrivateData


class PbsPrivacy(Privacy):
    adapter: PbsAdapter

    def private_data(self) -> PrivateData:
        return queues.private_data(self.adapter.server())

    def missing_privilege(self, user: str) -> str:
        return queues.missing_privilege(self.adapter.server(), user)
