"""Lists and reads the apps that a user can launch.

A site's app hides a built-in app of the same name.
"""

import base64
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from django.contrib.auth.models import User
from django.utils.html import format_html
from django.utils.safestring import SafeString

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.composer.job_templates import catalog
from jobs.composer.job_templates.catalog import Template
from jobs.composer.job_templates.template_sources import Origin, TemplateSource
from jobs.composer.parameters.declarations import Parameter
from jobs.interactive.catalog import declarations
from jobs.interactive.catalog.declarations import Declaration
from jobs.pages import icons
from scheduler.model.errors import ClusterError, NotFound, Refused
from scheduler.workspace.folder import Folder

BUILT_IN_DIR = Path(__file__).parent / "builtin"
BUILT_IN = ("jupyter", "code-server", "desktop", "marimo", "tensorboard", "rstudio", "web-server")
MAX_ICON_BYTES = 256 * 1024
IMAGE_TYPES = {"svg": "image/svg+xml", "png": "image/png"}


@dataclass(frozen=True)
class App:
    template: Template
    declared: Declaration = field(default_factory=Declaration)
    parameters: tuple[Parameter, ...] = ()
    problem: str = ""

    @property
    def id(self) -> str:
        return self.template.id

    @property
    def name(self) -> str:
        return self.template.manifest.name

    def icon(self) -> SafeString:
        """Return the template's own picture, or the icon that it names, or else a plain one."""
        name = self.declared.icon
        with suppress(ClusterError, KeyError):
            if not (kind := IMAGE_TYPES.get(name.lower().rpartition(".")[2])):
                return icons.icon(name)
            place, info = self.template.folder.follow(name)
            if info.size <= MAX_ICON_BYTES:
                data = b"".join(self.template.folder.files.read(place, 0, MAX_ICON_BYTES))
                source = f"data:{kind};base64,{base64.b64encode(data).decode()}"
                return format_html('<img class="icon" src="{}" alt="">', source)
        return icons.icon("window")


@dataclass(frozen=True)
class AppList:
    apps: list[App]
    unread: list[str]  # Each message names a template source that could not be read.


def available_to(user: User, cluster: Cluster | None = None) -> AppList:
    found = catalog.available_to(user, apps=True)
    templates = [*found.templates, *built_in_beside(found.templates)]
    suited = (each for each in templates if cluster is None or each.suits(cluster))
    return AppList(list(map(_as_app, suited)), found.unread)


def built_in_beside(templates: Iterable[Template]) -> list[Template]:
    """Return the built-in apps that none of these templates hides."""
    taken = {each.id for each in templates if each.is_app}
    return [_built_in(name) for name in BUILT_IN if name not in taken]


def get(app_id: str, user: User) -> App:
    """Return an app that can be launched, or raise `Refused` with what is wrong with it."""
    template = None
    with suppress(NotFound):
        template = catalog.get(app_id, user)
    if not (template and template.is_app) and app_id in BUILT_IN:
        template = _built_in(app_id)
    if not (template and (template.is_app or template.problem)):
        raise NotFound(f"There is no app “{app_id[:200]}”.")
    if (app := _as_app(template)).problem:
        raise Refused(f"The app “{app.name}” is broken. {app.problem}")
    return app


def _built_in(name: str) -> Template:
    folder = Folder(connections.this_machine.files, str(BUILT_IN_DIR))
    return catalog.read_template(TemplateSource(Origin.BUILT_IN, folder), name)


def _as_app(template: Template) -> App:
    app, manifest = App(template, problem=template.problem), template.manifest
    try:
        if not app.problem:
            if not manifest.script:
                raise Refused("It has no script that starts it, such as start.sh.")
            parameters = declarations.parameters_with_standard(manifest.parameters)
            return App(template, declarations.read(manifest.app or {}), parameters)
    except Refused as problem:
        return replace(app, problem=str(problem))
    return app
