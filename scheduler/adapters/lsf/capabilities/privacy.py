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
        """Only root and the primary administrator, who is listed first, always see every job."""
        client = Client(self.adapter)
        administrators = _administrators(client)
        if user in ("root", *administrators[:1]):
            return ""
        if user not in administrators:
            return f"{user} is no LSF administrator"
        if "cluster" in client.parameters().get("ENABLE_JOB_INFO_BY_ADMIN_ROLE", "").lower():
            return ""
        return (
            f"{user}, who is not the primary LSF administrator, "
            "needs ENABLE_JOB_INFO_BY_ADMIN_ROLE=cluster"
        )


def _administrators(client: Client) -> list[str]:
    # Without a name, lsclusters also lists the clusters to which this one forwards jobs.
    name = re.findall(r"My cluster name is (\S+)", client.if_allowed("lsid"))
    listed = re.search(r"administrators:(.*)", client.if_allowed("lsclusters", "-l", *name))
    return listed[1].split() if listed else []
