"""The URLs of a job's charts, and of the pages of a cluster, a node, a report and hours."""

from django.urls import path

from jobs.usage.views import chart_data, cluster, hours, job, node, report

app_name = "usage"
urlpatterns = [
    path("usage/<int:key>/", job.charts, name="job"),
    path("usage/<int:key>/peak-memory/", job.peak_memory, name="peak-memory"),
    path("usage/plotly.js", chart_data.chart_library, name="library"),
    path("hours/", hours.page, name="hours"),
    path("hours/export/", hours.as_csv, name="hours-csv"),
    path("hours/read-again/", hours.read_again, name="read-again"),
    path("clusters/<cluster_id>/", cluster.overview, name="cluster"),
    path("clusters/<cluster_id>/report/", report.report, name="report"),
    path("clusters/<cluster_id>/nodes/<path:node_name>/", node.node, name="node"),
]
