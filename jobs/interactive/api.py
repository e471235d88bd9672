"""The API's routes that list apps, and launch, show and stop their sessions."""

from dataclasses import replace
from typing import Any

from django.http import HttpRequest
from ninja import Field, Query, Router, Schema, Status
from pydantic import ConfigDict

from jobs import auditing
from jobs.clusters.config import registry
from jobs.composer.api.job_templates import ParameterOut
from jobs.composer.api.schemas import Options, Text, Value, Word
from jobs.composer.audit_subjects import of_job
from jobs.composer.job_templates.template_sources import Origin
from jobs.composer.jobs import creation
from jobs.composer.options import unsupported_options
from jobs.composer.runs import stopping
from jobs.interactive import addresses, audit_subjects, selectors
from jobs.interactive.catalog import app_list
from jobs.interactive.forms import answers
from jobs.interactive.forms.answers import Answers
from jobs.interactive.models import AppSession, SessionState
from jobs.interactive.sessions import checking, launching
from jobs.pages.pagination import Items, Window, items
from jobs.pages.responses import UserRequest
from scheduler.model.errors import Unsupported

router = Router(tags=["apps"])
routers = [router]


class AppOut(Schema):
    id: str
    name: str
    origin: Origin = Field(validation_alias="template.origin")
    notes: str = Field(validation_alias="template.manifest.notes")
    parameters: list[ParameterOut]
    problem: str


class NewAppSession(Schema):
    model_config = ConfigDict(extra="forbid")

    app: Text
    cluster: Text = ""
    values: dict[Word, Value] = Field({}, description="By parameter")
    options: Options | None = Field(None, description="The app's own apply where none is named")


class AppSessionOut(Schema):
    id: int
    app: str
    cluster: str = Field(validation_alias="job.cluster")
    state: SessionState
    problem: str
    job: int = Field(validation_alias="job_id", description="Its id under jobs")
    url: str = Field(description="The app answers below this, also to your bearer token")

    @staticmethod
    def resolve_url(session: AppSession, context: dict[str, HttpRequest]) -> str:
        if not addresses.is_set_up():
            return ""
        return addresses.for_key(session.key, context["request"].get_host()).url


@router.get("apps", response=Items[AppOut])
def list_apps(request: UserRequest, window: Query[Window], cluster: str = "") -> Any:
    chosen = registry.get(cluster, request.user) if cluster else None
    return items(app_list.available_to(request.user, chosen).apps, window)


@router.get("app-sessions", response=Items[AppSessionOut])
def list_sessions(request: UserRequest, window: Query[Window]) -> Any:
    listed = selectors.sessions_of(request.user)
    checking.note_watching(selectors.active_among(listed))
    return items(listed, window)


@router.post("app-sessions", response={201: AppSessionOut})
@auditing.action(audit_subjects.LAUNCH)
def launch(request: UserRequest, new: NewAppSession) -> Any:
    user = request.user
    cluster = registry.get(new.cluster or creation.default_cluster(user).id, user)
    app = app_list.get(new.app, user)
    asked = new.options.model_dump(exclude_unset=True) if new.options else {}
    usual = answers.defaults(user, cluster, app, asked.get("queue", ""))
    options = replace(usual.options, **asked)
    if lacking := unsupported_options.for_cluster(options, cluster):
        raise Unsupported(f"{cluster.title} has no option {lacking[0].name}.")
    values = {name: str(value) for name, value in new.values.items()}
    # Software that Jobdeck has found is used only if the request names none.
    if not values.keys() & {"environment", "modules"}:
        values = {**usual.values, **values}
    session = launching.launch(user, cluster, app, Answers(values, options))
    audit_subjects.record_launch(session)
    return Status(201, selectors.get_session(user, pk=session.pk))


@router.get("app-sessions/{int:id}", response=AppSessionOut)
def get_session(request: UserRequest, id: int) -> AppSession:
    session = selectors.get_session(request.user, pk=id)
    checking.note_watching([session])
    return session


@router.delete("app-sessions/{int:id}", response={204: None})
@auditing.action("Stop")
def stop_session(request: UserRequest, id: int) -> Any:
    job = selectors.get_session(request.user, pk=id).job
    auditing.about(of_job(job))
    if job.is_active:
        stopping.request_stop(job)
    else:
        auditing.skip()
    return Status(204, None)
