"""The addresses of the dialogs for a personal portal's login nodes."""

from django.urls import path

from portal.logins import views

app_name = "logins"
urlpatterns = [
    path("", views.login_list, name="list"),
    path("waiting/", views.waiting, name="waiting"),
    path("new/", views.add, name="add"),
    path("<cluster_id>/connect/", views.connect, name="connect"),
    path("<cluster_id>/conversation/", views.interactive_login, name="conversation"),
    path("<cluster_id>/edit/", views.edit, name="edit"),
    path("<cluster_id>/remove/", views.remove, name="remove"),
]
