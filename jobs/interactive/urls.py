"""The addresses of the pages and fragments of Apps."""

from django.urls import path

from jobs.interactive.views import gallery, installation, launch_form, opening, sessions

app_name = "interactive"
urlpatterns = [
    path("", sessions.page, name="page"),
    path("gallery/", gallery.gallery, name="gallery"),
    path("earlier/", sessions.earlier, name="earlier"),
    path("notices/", sessions.collect_notices, name="notices"),
    path("open/<slug:key>/", opening.open_app, name="open"),
    path("presets/<int:preset_id>/delete/", launch_form.delete_preset, name="delete-preset"),
    path("sessions/<int:session_id>/", sessions.session, name="session"),
    path("sessions/<int:session_id>/stop/", sessions.stop, name="stop"),
    path("sessions/<int:session_id>/again/", sessions.launch_again, name="again"),
    path("sessions/<int:session_id>/delete/", sessions.delete, name="delete"),
    path("launch/<cluster_id>/<app_id>/", launch_form.form, name="form"),
    path("launch/<cluster_id>/<app_id>/now/", gallery.launch_now, name="launch-now"),
    path("launch/<cluster_id>/<app_id>/install/", installation.installation, name="install"),
]
