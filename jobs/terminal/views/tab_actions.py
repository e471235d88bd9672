"""The buttons that open a terminal, and the dialogs that rename and close one."""

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.http import require_http_methods, require_POST

from jobs import auditing
from jobs.active.access.viewer import Viewer
from jobs.pages import changes, non_utf8
from jobs.pages.responses import UserRequest, cleaned, done
from jobs.terminal import audit_subjects, closing, opening, selectors
from jobs.terminal.models import Kind, Terminal
from jobs.terminal.views import tabs
from jobs.terminal.views.tabs import Tab


class OpenForm(forms.Form):
    cluster = forms.CharField(required=False, max_length=50)
    directory = forms.CharField(required=False, max_length=4096, strip=False)
    entry = forms.IntegerField(required=False)
    top = forms.BooleanField(required=False)


class RenameForm(forms.Form):
    name = forms.CharField(
        required=False, max_length=60, help_text="Leave it empty to name the tab after what it runs"
    )


@require_POST
@auditing.action(audit_subjects.OPEN)
def open_terminal(request: UserRequest) -> HttpResponse:
    """Open what the query string names: a `cluster` and perhaps a `directory`, or an `entry`."""
    wanted = cleaned(OpenForm(request.GET))
    if wanted["entry"] is None:
        directory = non_utf8.native(wanted["directory"])
        terminal = opening.on_login_node(request.user, wanted["cluster"], directory)
    else:
        kind = Kind.TOP if wanted["top"] else Kind.JOB
        terminal = opening.in_job(request.user, wanted["entry"], kind)
    return tabs.show(request, terminal)


@require_http_methods(["GET", "POST"])
@auditing.exempt("A tab's name concerns only its owner.")
def rename(request: UserRequest, terminal_id: int) -> HttpResponse:
    terminal = selectors.get_terminal(request.user, terminal_id)
    typed = request.POST if request.method == "POST" else None
    form = RenameForm(typed, initial={"name": terminal.name})
    if form.is_valid():
        Terminal.objects.filter(pk=terminal.pk).update(name=form.cleaned_data["name"])
        changes.announce(changes.TERMINALS, user=terminal.owner_id)
        return done()
    return render(request, "terminal/rename.html", {"form": form})


@require_http_methods(["GET", "POST"])
@auditing.action(audit_subjects.CLOSE)
def close(request: UserRequest, terminal_id: int) -> HttpResponse:
    terminal = selectors.get_terminal(request.user, terminal_id)
    if request.method == "POST":
        closing.close(terminal)
        return done()
    tab = Tab(terminal, selectors.entry_of(terminal, Viewer(request.user)))
    return render(request, "terminal/close.html", {"tab": tab, "terminal": terminal})
