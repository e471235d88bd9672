"""The address of the Clusters page."""

from django.urls import path

from jobs.clusters.views import cluster_list

app_name = "clusters"
urlpatterns = [
    path("", cluster_list.clusters, name="list"),
]
