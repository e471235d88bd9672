"""Launches a session: makes its job from the app's template, and requests the submit."""

from dataclasses import replace

from django.conf import settings
from django.contrib.auth.models import User

from jobs.clusters.config.cluster_config import Cluster
from jobs.clusters.connecting import connections
from jobs.clusters.connecting.connections import Connection
from jobs.composer.files import directories
from jobs.composer.jobs import creation
from jobs.composer.models import Job, stored_options
from jobs.composer.runs import submission
from jobs.interactive import addresses
from jobs.interactive.catalog import declarations
from jobs.interactive.catalog.app_list import App
from jobs.interactive.forms import answers, limits
from jobs.interactive.forms.answers import Answers
from jobs.interactive.models import AppSession
from jobs.pages import non_utf8
from scheduler.app_host import job_files
from scheduler.app_host.job_files import AppJob
from scheduler.model.errors import NotFound, Refused
from scheduler.transports.files import Kind
from scheduler.workspace.folder import expand_home
from scheduler.workspace.text_files import read_job_script

FOLDER = "app-sessions"  # This is in the user's jobs directory.
SECONDS_IN_MINUTE = 60


def launch(user: User, cluster: Cluster, app: App, given: Answers) -> AppSession:
    form_values = given.form_values(app)
    _refuse_mistakes(user, cluster, app, given)
    session = AppSession(
        app=app.id,
        values=form_values.typed | {"idle_minutes": form_values.values["idle_minutes"][0]},
        is_desktop=app.declared.is_desktop,
        keeps_base_url=app.declared.keeps_base_url,
    )
    base_url = addresses.for_key(session.key).base_path
    connection = connections.connect(cluster.id, user)
    values = {name: each[0] if each else "" for name, each in form_values.values.items()}
    app_job = _describe_job(connection, app, values, base_url)
    starter = job_files.written_for(cluster.adapter_class, app_job)
    if app_job.script in starter.files:
        app_job = replace(app_job, script=f"app-{app_job.script}")
        starter = job_files.written_for(cluster.adapter_class, app_job)
    job = Job(
        owner=user,
        name=app.name,
        is_named=True,
        is_app_session=True,
        directory=app_job.job_directory,
        script=starter.script,
        option_values=stored_options(given.options),
    )
    written = {**starter.files, app_job.script: app_job.script_text}

    def store_session() -> None:
        session.job = job
        session.save()
        submission.request_submit(job)
        answers.save(user, cluster, app, Answers(session.values, given.options))

    creation.in_copy_of_template(job, connection, app.template, written, None, store_session)
    return session


def _refuse_mistakes(user: User, cluster: Cluster, app: App, given: Answers) -> None:
    if not app.template.suits(cluster):
        raise Refused(f"{app.name} is for other clusters than {cluster.title}.")
    if problem := given.form_values(app).problem:
        raise Refused(problem)
    if given.options.array or given.options.script_arguments:
        raise Refused("An app's session is no array, and its script takes no arguments.")
    for mistake in (
        limits.of_queue(user, cluster, given.options.queue).mistakes(given.options).values()
    ):
        raise Refused(mistake)


def _describe_job(
    connection: Connection, app: App, values: dict[str, str], base_url: str
) -> AppJob:
    declared, script = app.declared, non_utf8.native(app.template.manifest.script)
    data = read_job_script(app.template.folder, script, settings.EDITOR_LIMIT_BYTES).data
    environment = values["environment"].strip()
    return AppJob(
        name=app.name,
        job_directory=directories.new_path(f"{connection.jobs_directory()}/{FOLDER}", app.name),
        home=connection.files.home(),
        script=script,
        script_text=data.decode(errors="surrogateescape"),
        listen=declarations.listen_of(values["listen"]) if "listen" in values else declared.listen,
        program=declared.program,
        modules=values["modules"].replace(",", " ").split(),
        environment=environment and expand_home(connection.files, non_utf8.native(environment)),
        directory=_checked_directory(connection, values["directory"].strip()),
        values={k: v for k, v in values.items() if k not in declarations.STANDARD_NAMES},
        base_url=base_url,
        app_path=base_url if declared.keeps_base_url else "/",
        idle_seconds=int(values["idle_minutes"]) * SECONDS_IN_MINUTE,
        busy_path=declared.busy_path,
        busy_text=declared.busy_text,
    )


def _checked_directory(connection: Connection, typed: str) -> str:
    path = expand_home(connection.files, non_utf8.native(typed))
    try:
        is_directory = connection.files.stat(path).kind is Kind.DIRECTORY
    except NotFound:
        is_directory = False
    if not is_directory:
        raise Refused(f"The app cannot start in {typed}, which is not a directory.")
    return path
