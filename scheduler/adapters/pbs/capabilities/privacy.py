"""What Torque or PBS Pro hides from its users."""

from fnmatch import fnmatchcase

from scheduler.adapters.capabilities import Privacy
from scheduler.adapters.pbs.adapter import PbsAdapter
from scheduler.model.privacy import Private, PrivateData


class PbsPrivacy(Privacy):
    adapter: PbsAdapter

    def private_data(self) -> PrivateData:
        if self.adapter.server().get("query_other_jobs") == "True":
            return {}
        return {Private.JOBS: "the server's query_other_jobs is off"}

    def missing_privilege(self, user: str) -> str:
        server = self.adapter.server()
        privileged = f"{server.get('managers', '')},{server.get('operators', '')}".split(",")
        is_privileged = any(
            fnmatchcase(user, each.strip().partition("@")[0]) for each in privileged
        )
        if is_privileged or user == "root":
            return ""
        return f"{user} is not an operator (qmgr -c 'set server operators += {user}@HOST')"
