"""The addresses of Ask for help. An app's session is asked about as its job."""

from django.urls import path

from jobs.help_desk import views

app_name = "help_desk"
urlpatterns = [
    path("jobs/<int:job_id>/", views.ask, name="job"),
    path("jobs/<int:job_id>/runs/<int:number>/", views.ask, name="run"),
    path("entries/<int:key>/", views.ask, name="entry"),
    path("download/", views.download, name="download"),
]
