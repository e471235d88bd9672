"""The addresses of the pages and fragments of My Jobs."""

from django.urls import URLPattern, URLResolver, include, path

from jobs.composer.audit_subjects import describe_file
from jobs.composer.views import (
    checks,
    dags,
    files,
    notifications,
    ondemand,
    options,
    own_templates,
    projects,
    queue_entries,
    values,
)
from jobs.composer.views.chains import save_template, starts_after, submit_dialogs
from jobs.composer.views.jobs import bulk_actions, buttons, heading, job_list, overview, ticked_jobs
from jobs.composer.views.new_job import from_directory, from_job, gallery
from jobs.composer.views.runs import (
    array_tasks,
    children,
    comparison,
    history,
    output,
    produced_files,
    repeating,
    usage,
)
from jobs.files.urls import workspace_routes

log_routes = [path("tail/", output.tail), path("download/", output.download)]

entry_routes: list[URLPattern | URLResolver] = [
    path("", queue_entries.buttons, name="of-entry"),
    path("script/", queue_entries.script, name="entry-script"),
    path("dag/", dags.of_entry, name="entry-dag"),
    path("adopt/", queue_entries.adopt, name="adopt"),
    path("next-step/", queue_entries.next_step, name="next-step"),
    path("again/", queue_entries.submit_again, name="again"),
    path("tell/", notifications.watch_entry, name="watch-entry"),
    path("panes/", output.panes, name="entry-panes"),
    path("", include(log_routes)),
]

job_routes: list[URLPattern | URLResolver] = [
    path("", overview.overview, name="job"),
    path("heading/", heading.heading, name="heading"),
    path("script/", overview.script, name="script"),
    path("submit/", buttons.submit, name="submit"),
    path("submit-chain/", submit_dialogs.submit_chain, name="submit-chain"),
    path("starts-after/", starts_after.dialog, name="prerequisites"),
    path("starts-after/submit/", submit_dialogs.submit_without_gone, name="submit-without-gone"),
    path("dag/", dags.of_job, name="dag"),
    path("runs/<int:number>/dag/", dags.of_run, name="run-dag"),
    path("dry-run/", checks.dry_run_card, name="dry-run"),
    path("tell/", notifications.watch_job, name="watch-job"),
    path("stop/", buttons.stop, name="stop"),
    path("clear/", buttons.clear, name="clear"),
    path("delete/", buttons.delete, name="delete"),
    path("copy/", from_job.from_job, name="copy"),
    path("copy/contents/", from_job.files, name="copied-files"),
    path("save-as-template/", own_templates.save_job, name="save-as-template"),
    path("save-chain-as-template/", save_template.save_chain, name="save-chain"),
    path("options/", options.options, name="options"),
    path("values/", values.values, name="values"),
    path("tasks/", array_tasks.table, name="tasks"),
    path("tasks.csv", array_tasks.as_csv, name="tasks-file"),
    path("results.zip", array_tasks.as_zip, name="results-file"),
    path("unfinished/", array_tasks.unfinished, name="unfinished"),
    path("default-account/", options.default_account, name="default-account"),
    path("checks/", checks.unsaved, name="checks"),
    path("checks/fix/", checks.fix, name="fix"),
    path("files/", include(workspace_routes("files", files.of_job, describe_file))),
    path("output/", output.output, name="output"),
    path("usage/", usage.usage, name="usage"),
    path("runs/", history.runs, name="runs"),
    path("runs/<int:number>/", history.run, name="run"),
    path("runs/<int:number>/code/", history.code, name="run-code"),
    path("runs/<int:number>/note/", history.note, name="run-note"),
    path("runs/<int:number>/compare/", comparison.compare, name="compare"),
    path("runs/<int:number>/again/", repeating.again, name="run-again"),
    path("runs/<int:number>/files/", produced_files.listing, name="produced-files"),
    path("runs/<int:number>/files/preview/", produced_files.preview, name="produced-preview"),
    path("runs/<int:number>/fitted-copy/", usage.fitted_copy, name="fitted-copy"),
    path("runs/<int:number>/children/", children.children, name="children"),
    path("runs/<int:number>/panes/", output.panes, name="panes"),
    path("runs/<int:number>/", include(log_routes)),
]

ondemand_routes = [
    path("", ondemand.start, name="ondemand-start"),
    path("offer/", ondemand.offer, name="ondemand-offer"),
    path("report/<cluster_id>/", ondemand.report, name="ondemand-report"),
]

project_routes = [
    path("", projects.project_list, name="projects"),
    path("new/", projects.create, name="new-project"),
    path("<int:project_id>/figures/", projects.figures, name="project-figures"),
    path("<int:project_id>/measure/", projects.measure, name="measure-project"),
    path("<int:project_id>/rename/", projects.rename, name="rename-project"),
    path("<int:project_id>/delete/", projects.delete, name="delete-project"),
]

ticked_routes = [
    path("submit/", ticked_jobs.submit, name="submit-ticked"),
    path("move/", ticked_jobs.move, name="move-ticked"),
    path("archive/", ticked_jobs.archive, name="archive-ticked"),
    path("unarchive/", ticked_jobs.unarchive, name="unarchive-ticked"),
    path("delete/", ticked_jobs.delete, name="delete-ticked"),
]

app_name = "composer"
urlpatterns = [
    path("", job_list.job_list, name="list"),
    path("new/", gallery.gallery, name="new"),
    path("new/preview/", gallery.preview, name="preview"),
    path("new/shared/", own_templates.shared_folders, name="shared-folders"),
    path(
        "new/shared/<int:folder_id>/forget/",
        own_templates.forget_shared_folder,
        name="forget-folder",
    ),
    path("new/from-job/", from_job.choose_job, name="choose-job"),
    path("new/from-directory/", from_directory.from_directory, name="from-directory"),
    path("new/from-directory/details/", from_directory.details, name="directory-details"),
    path("new/from-directory/contents/", from_directory.files, name="directory-files"),
    path("new/from-script/", from_directory.from_script, name="from-script"),
    path("ondemand/", include(ondemand_routes)),
    path("projects/", include(project_routes)),
    path("ticked/", include(ticked_routes)),
    path("control/", bulk_actions.from_list, name="control"),
    path("endings/", notifications.collect, name="notifications"),
    path("of-entry/<int:key>/", include(entry_routes)),
    path("<int:job_id>/", include(job_routes)),
    path(
        "templates/<template_id>/files/",
        include(workspace_routes("template-files", files.of_template, describe_file)),
    ),
    path("templates/<template_id>/describe/", own_templates.describe, name="describe-template"),
    path("templates/<template_id>/delete/", own_templates.delete, name="delete-template"),
]
