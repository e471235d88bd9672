from django.urls import path

from jobs.active import views

app_name = "active"
urlpatterns = [
    path("active/", views.entries, {"active": True}, name="list"),
    path("history/", views.entries, {"active": False}, name="history"),
    path("active/<cluster_id>/<scheduler_id>/", views.entry, name="entry"),
    path("active/<cluster_id>/<scheduler_id>/stop/", views.stop, name="stop"),
    path("active/<cluster_id>/<scheduler_id>/details/", views.details, name="details"),
]
