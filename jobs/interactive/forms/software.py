"""Picks out the environments and modules on a cluster from which an app could run."""

import posixpath
from dataclasses import dataclass

from django.contrib.auth.models import User

from jobs.clusters.config.cluster_config import Cluster
from jobs.interactive.catalog.app_list import App
from jobs.software import catalog
from scheduler.software.environments import Environment, Kind

MAX_CHOICES = 12


@dataclass(frozen=True)
class Choices:
    is_known: bool = False  # It is false until the cluster has first been searched.
    is_on_path: bool = False
    environments: tuple[Environment, ...] = ()  # These have the app's program.
    images: tuple[Environment, ...] = ()  # What these hold is not known.
    modules: tuple[str, ...] = ()  # Each is named like the app, after those that it requires.

    @property
    def best(self) -> dict[str, str]:
        """The values with which the app is most likely to start."""
        if self.is_on_path:
            return {}
        if self.environments:
            return {"environment": self.environments[0].path}
        return {"modules": self.modules[0]} if self.modules else {}

    @property
    def may_be_missing(self) -> bool:
        """A module that is named like the app need not have its program."""
        return self.is_known and not (self.is_on_path or self.environments)

    @property
    def is_nowhere(self) -> bool:
        return self.is_known and not (self.is_on_path or self.best)


def choices_for(user: User, cluster: Cluster, app: App) -> Choices:
    if (found := catalog.found_on(user, cluster)) is None:
        return Choices()
    program, word = app.declared.program, module_word(app)
    named = [each for each in found.modules if word and word in _package_of(each.name)]
    named.sort(key=lambda each: (not each.is_default, len(_package_of(each.name))))
    images = [each for each in found.environments if each.kind is Kind.APPTAINER]
    others = [each for each in found.environments if each.kind is not Kind.APPTAINER]
    return Choices(
        is_known=True,
        is_on_path=not program or program in found.programs_on_path,
        environments=tuple(x for x in others if not program or program in x.programs)[:MAX_CHOICES],
        images=tuple(images[:MAX_CHOICES]),
        modules=tuple(" ".join([*each.requires, each.name]) for each in named[:MAX_CHOICES]),
    )


def module_word(app: App) -> str:
    """Return the word that the name of a module with the app's program is likely to have."""
    known = {"jupyter-lab": "jupyter", "Xvnc": "tigervnc", "rserver": "rstudio"}
    return known.get(app.declared.program, app.declared.program.lower())


def _package_of(module: str) -> str:
    return (posixpath.dirname(module) or module).lower()
