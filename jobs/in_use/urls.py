"""The addresses of the admins' page of apps and terminals."""

from django.urls import path

from jobs.in_use import views

app_name = "in_use"
urlpatterns = [
    path("", views.page, name="page"),
    path("apps/<int:session_id>/end/", views.end, name="end-app"),
    path("terminals/<int:terminal_id>/end/", views.end, name="end-terminal"),
]
