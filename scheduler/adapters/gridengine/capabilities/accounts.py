"""Grid Engine's projects, which the portal calls accounts, and who may use each."""

import re
from collections.abc import Iterator, Mapping, Sequence, Set

from scheduler.adapters.capabilities import Accounts
from scheduler.adapters.gridengine import replies
from scheduler.adapters.gridengine.client import Client
from scheduler.model.commands import Command, Reply

# qconf shows one project at a time.
SHOW_PROJECTS = 'for name; do "$0" -sprj "$name" || exit; done'


class GridEngineAccounts(Accounts):
    def list_accounts(self, user: str) -> tuple[str, ...]:
        projects, lists = self._projects()
        groups = self.adapter.run(Command(("id", "-Gn", "--", user))).text.split() if lists else []
        own = {user, *(f"@{group}" for group in groups)}
        return tuple(_open_projects(projects, lists, own))

    def account_members(self) -> Mapping[str, Set[str]]:
        client = Client(self.adapter)
        members = _project_members(*self._projects())
        if members:
            members.pop(_default_project(client.ask("qconf", "-sconf")), None)
        return members

    def _projects(self) -> tuple[Sequence[Mapping[str, str]], Sequence[Mapping[str, str]]]:
        """Return the settings of all projects, and of the access lists that they name."""
        client = Client(self.adapter)
        if not (names := replies.names(client.ask("qconf", "-sprjl"))):
            return [], []
        shown = client.ask_through(SHOW_PROJECTS, "qconf", *names)
        projects = replies.settings(replies.ERRORS.checked_text(shown), "name")
        named = {
            name
            for project in projects
            for setting in ("acl", "xacl")
            for name in _names_in(project, setting)
        }
        if not named:
            return projects, []
        lists = replies.ERRORS.checked_text(client.ask("qconf", "-su", ",".join(sorted(named))))
        return projects, replies.settings(lists, "name")


def _names_in(project: Mapping[str, str], setting: str) -> set[str]:
    return set(re.findall(r"[^\s,]+", project.get(setting, ""))) - {"NONE"}


def _open_projects(
    projects: Sequence[Mapping[str, str]], lists: Sequence[Mapping[str, str]], names: Set[str]
) -> Iterator[str]:
    """Yield the projects that are open to these names: a user's, and their groups' after an @."""
    own = {each["name"] for each in lists if _names_in(each, "entries") & names}
    for project in projects:
        allowed = _names_in(project, "acl")
        if (not allowed or allowed & own) and not _names_in(project, "xacl") & own:
            yield project["name"]


def _project_members(
    projects: Sequence[Mapping[str, str]], lists: Sequence[Mapping[str, str]]
) -> dict[str, set[str]]:
    """Return each project's members. One without an acl is open to all, whatever its xacl says."""
    entries = {each["name"]: _names_in(each, "entries") for each in lists}
    return {
        project["name"]: {entry for name in allowed for entry in entries.get(name, ())}
        for project in projects
        if (allowed := _names_in(project, "acl"))
    }


def _default_project(configuration: Reply) -> str:
    """Return the project that every new user gets, from `qconf -sconf`."""
    text = replies.ERRORS.checked_text(configuration)
    return "".join(re.findall(r"^auto_user_default_project\s+(\S+)", text, re.MULTILINE))
