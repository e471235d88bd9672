"""The URLs of Active Jobs, History, a job's page and the dialogs that control jobs."""

from django.urls import URLPattern, URLResolver, include, path, register_converter
from django.urls.converters import StringConverter

from jobs.active.views import controls, entry, lists, operations, usage_and_quota
from scheduler.model.controls import Control


class ControlName(StringConverter):
    """Matches the name of a control, such as `stop`, in a path."""

    regex = "|".join(Control)


register_converter(ControlName, "control")

entry_routes: list[URLPattern | URLResolver] = [
    path("", entry.entry, name="entry"),
    path("why/", entry.why, name="why"),
    path("details/", entry.details, name="details"),
    path("processes/", entry.processes, name="processes"),
    path("<control:action>/", controls.one_job, name="control"),
]

app_name = "active"
urlpatterns = [
    path("active/", lists.entries, {"active": True}, name="list"),
    path("active/export/", lists.as_csv, {"active": True}, name="export"),
    path("history/", lists.entries, {"active": False}, name="history"),
    path("history/export/", lists.as_csv, {"active": False}, name="export-history"),
    path("active/<cluster_id>/<scheduler_id>/", include(entry_routes)),
    path("actions/new/", controls.from_list, name="control-many"),
    path("actions/<int:operation_id>/", operations.operation, name="operation"),
    path("clusters/<cluster_id>/you/", usage_and_quota.card, name="usage-and-quota"),
]
