from django.urls import path

from jobs.clusters import views

app_name = "clusters"
urlpatterns = [
    path("", views.clusters, name="list"),
]
