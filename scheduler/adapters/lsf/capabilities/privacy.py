"""What LSF hides from its users."""

import re

from scheduler.adapters.capabilities import Privacy
from scheduler.adapters.lsf import values
from scheduler.adapters.lsf.client import Client
from scheduler.model.privacy import Private, PrivateData


class LsfPrivacy(Privacy):
    def private_data(self) -> PrivateData:
        """Count even level 1 as private, since it hides details that a job's page shows."""
        parameters, private = Client(self.adapter).parameters(), {}
        if level := values.count(parameters.get("SECURE_JOB_INFO_LEVEL", "")):
            private[Private.JOBS] = f"lsb.params has SECURE_JOB_INFO_LEVEL={level}"
        # With G instead, bhist and bacct follow the level.
        if parameters.get("SECURE_INFODIR_USER_ACCESS", "").upper() == "Y":
            private[Private.PAST_JOBS] = "lsb.params has SECURE_INFODIR_USER_ACCESS=Y"
        return private

    def missing_privilege(self, user: str) -> str:
        client = Client(self.adapter)
        administrators = re.search(r"administrators:(.*)", client.if_allowed("lsclusters", "-l"))
        if user == "root" or (administrators and user in administrators[1].split()):
            return ""
        return f"{user} is no LSF administrator"
