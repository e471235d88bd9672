"""The URLs of the Terminal page and its dialogs."""

from django.urls import path

from jobs.terminal.views import interactive_job, page, tab_actions

app_name = "terminal"
urlpatterns = [
    path("", page.page, name="page"),
    path("new/", tab_actions.open_terminal, name="open"),
    path("interactive-job/", interactive_job.dialog, name="interactive-job"),
    path("<int:terminal_id>/rename/", tab_actions.rename, name="rename"),
    path("<int:terminal_id>/close/", tab_actions.close, name="close"),
]
