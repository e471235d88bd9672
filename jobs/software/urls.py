"""The URLs of a cluster's software and of the picker of its modules."""

from django.urls import path

from jobs.software import views

app_name = "software"
urlpatterns = [
    path("<cluster_id>/software/", views.page, name="page"),
    path("<cluster_id>/software/picker/", views.picker, name="picker"),
    path("<cluster_id>/software/picker/choices/", views.choices, name="choices"),
    path("<cluster_id>/software/refresh/", views.refresh, name="refresh"),
]
