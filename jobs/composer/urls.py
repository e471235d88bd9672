from django.urls import URLPattern, URLResolver, include, path

from jobs.composer.views import (
    chains,
    checks,
    control,
    entries,
    files,
    gallery,
    jobs,
    new,
    notifications,
    options,
    output,
    own_templates,
    starts_after,
    tasks,
    usage,
    values,
)

file_routes = [
    path("save/", files.save),
    path("raw/", files.raw),
    path("taken/", files.taken_names),
    path("zip/", files.zipped),
    path("new/", files.create),
    path("rename/", files.rename),
    path("delete/", files.delete),
]

log_routes = [path("tail/", output.tail), path("download/", output.download)]

entry_routes: list[URLPattern | URLResolver] = [
    path("", entries.buttons, name="of-entry"),
    path("script/", entries.script, name="entry-script"),
    path("adopt/", entries.adopt, name="adopt"),
    path("next-step/", entries.next_step, name="next-step"),
    path("again/", entries.again, name="again"),
    path("tell/", notifications.tell_of_entry, name="tell-of-entry"),
    path("panes/", output.panes, name="entry-panes"),
    path("", include(log_routes)),
]

job_routes: list[URLPattern | URLResolver] = [
    path("", jobs.overview, name="job"),
    path("heading/", jobs.heading, name="heading"),
    path("script/", jobs.script, name="script"),
    path("submit/", jobs.submit, name="submit"),
    path("submit-chain/", chains.submit_chain, name="submit-chain"),
    path("starts-after/", starts_after.dialog, name="prerequisites"),
    path("starts-after/submit/", chains.submit_without_gone, name="submit-without-gone"),
    path("dry-run/", jobs.dry_run, name="dry-run"),
    path("tell/", notifications.tell_of_job, name="tell"),
    path("stop/", jobs.stop, name="stop"),
    path("clear/", jobs.clear, name="clear"),
    path("delete/", jobs.delete, name="delete"),
    path("copy/", new.from_job, name="copy"),
    path("save-as-template/", own_templates.save_job, name="save-as-template"),
    path("options/", options.options, name="options"),
    path("values/", values.values, name="values"),
    path("tasks/", tasks.table, name="tasks"),
    path("tasks.csv", tasks.as_csv, name="tasks-file"),
    path("results.zip", tasks.as_zip, name="results-file"),
    path("unfinished/", tasks.unfinished, name="unfinished"),
    path("default-account/", options.default_account, name="default-account"),
    path("checks/", checks.unsaved, name="checks"),
    path("checks/fix/", checks.fix, name="fix"),
    path("files/", files.browse, name="files"),
    path("files/", include(file_routes)),
    path("output/", output.output, name="output"),
    path("usage/", usage.usage, name="usage"),
    path("runs/", jobs.runs, name="runs"),
    path("runs/<int:number>/", jobs.run, name="run"),
    path("runs/<int:number>/fitted-copy/", usage.fitted_copy, name="fitted-copy"),
    path("runs/<int:number>/panes/", output.panes, name="panes"),
    path("runs/<int:number>/", include(log_routes)),
]

app_name = "composer"
urlpatterns = [
    path("", jobs.job_list, name="list"),
    path("new/", gallery.gallery, name="new"),
    path("new/preview/", gallery.preview, name="preview"),
    path("new/shared/", own_templates.shared_folders, name="shared-folders"),
    path(
        "new/shared/<int:folder_id>/forget/",
        own_templates.forget_shared_folder,
        name="forget-folder",
    ),
    path("new/from-job/", new.choose_job, name="choose-job"),
    path("new/from-directory/", new.from_directory, name="from-directory"),
    path("ondemand/", include("jobs.composer.ondemand.urls")),
    path("control/", control.from_list, name="control"),
    path("endings/", notifications.take, name="endings"),
    path("of-entry/<int:key>/", include(entry_routes)),
    path("<int:job_id>/", include(job_routes)),
    path("templates/<template_id>/files/", files.browse, name="template-files"),
    path("templates/<template_id>/files/", include(file_routes)),
    path("templates/<template_id>/describe/", own_templates.describe, name="describe-template"),
    path("templates/<template_id>/delete/", own_templates.delete, name="delete-template"),
]
