"""The addresses of the logo, the terms, the announcements and the messages of the day."""

from django.urls import path

from jobs.centre.views import announcements, page_parts, terms

app_name = "centre"
urlpatterns = [
    path("centre/logo", page_parts.logo, name="logo"),
    path("centre/motd/", page_parts.motd, name="motd"),
    path("centre/announcements/", page_parts.shown_announcements, name="shown"),
    path("announcements/", announcements.page, name="announcements"),
    path("announcements/new/", announcements.new, name="new"),
    path("announcements/preview/", announcements.preview, name="preview"),
    path("announcements/<int:announcement_id>/edit/", announcements.edit, name="edit"),
    path("announcements/<int:announcement_id>/end/", announcements.end, name="end"),
    path("announcements/<int:announcement_id>/delete/", announcements.delete, name="delete"),
    path(
        "announcements/<int:announcement_id>/dismiss/<int:version>/",
        page_parts.dismiss,
        name="dismiss",
    ),
    path("terms/", terms.page, name="terms"),
    path("terms/decline/", terms.decline, name="decline"),
    path("terms/accepted/", terms.acceptances, name="acceptances"),
]
