"""The accounts that jobs on Grid Engine are charged to."""

from collections.abc import Mapping, Sequence, Set

from scheduler.adapters.capabilities import Accounts
from scheduler.adapters.gridengine import (
    inventory,
    replies,
)
from scheduler.adapters.gridengine.client import Client
from scheduler.model.commands import Command


class GridEngineAccounts(Accounts):
    def list_accounts(self, user: str) -> tuple[str, ...]:
        projects, lists = self._projects()
        groups = self.adapter.run(Command(("id", "-Gn", "--", user))).text.split() if lists else []
        own = {user, *(f"@{group}" for group in groups)}
        return tuple(inventory.open_projects(projects, lists, own))

    def account_members(self) -> Mapping[str, Set[str]]:
        members = inventory.project_members(*self._projects())
        if members:
            members.pop(
                inventory.default_project(Client(self.adapter).ask("qconf", "-sconf")), None
            )
        return members

    def _projects(self) -> tuple[Sequence[Mapping[str, str]], Sequence[Mapping[str, str]]]:
        """The settings of all projects, and of the access lists that they name."""
        if not (names := replies.names(Client(self.adapter).ask("qconf", "-sprjl"))):
            return [], []
        shown = Client(self.adapter).ask_through(inventory.SHOW_PROJECTS, "qconf", *names)
        projects = replies.settings(replies.checked_text(shown), "name")
        named = {
            name
            for project in projects
            for setting in ("acl", "xacl")
            for name in inventory.access_lists(project, setting)
        }
        if not named:
            return projects, []
        lists = replies.checked_text(
            Client(self.adapter).ask("qconf", "-su", ",".join(sorted(named)))
        )
        return projects, replies.settings(lists, "name")
