"""Serves the built manual at /help/, and has the template tags with which pages link to it.

The manual's sources are in docs/. It holds nothing about a site or its users, so it needs no
sign-in, and can be read while the database is down.
"""

import base64
import hashlib
import re
from functools import lru_cache
from pathlib import Path
from wsgiref.headers import Headers

from csp.constants import HEADER as CSP_HEADER
from csp.utils import build_policy
from django import template
from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.urls import get_script_prefix
from whitenoise import WhiteNoise
from whitenoise.middleware import WhiteNoiseMiddleware

from portal.web.errors import plain_text
from portal.web.middleware import View

PREFIX = "help/"

# This is the manual's page that the Help menu offers on each screen, by the screen's route name.
PAGES_BY_ROUTE = {
    "home": "researchers/how-to/first-page.md",
    "search": "researchers/how-to/first-page.md#search-for-anything",
    "composer:list": "researchers/how-to/make-a-job.md",
    "composer:new": "researchers/how-to/make-a-job.md#from-a-template",
    "composer:job": "researchers/how-to/run-a-job.md",
    "composer:files": "researchers/how-to/edit-a-job.md#edit-its-files",
    "composer:options": "researchers/how-to/edit-a-job.md#set-its-time-cores-and-memory",
    "composer:values": "researchers/how-to/sweeps.md",
    "composer:tasks": "researchers/how-to/sweeps.md#collect-the-results",
    "composer:output": "researchers/how-to/run-a-job.md#read-its-output",
    "composer:usage": "researchers/how-to/usage-graphs.md",
    "composer:runs": "researchers/how-to/run-a-job.md#look-at-an-earlier-run",
    "composer:run": "researchers/how-to/run-a-job.md#look-at-an-earlier-run",
    "composer:template-files": "researchers/how-to/write-a-template.md",
    "composer:ondemand-report": "researchers/how-to/import-from-ondemand.md",
    "active:list": "researchers/how-to/find-jobs.md",
    "active:history": "researchers/how-to/find-jobs.md#look-at-past-jobs",
    "active:entry": "researchers/how-to/troubleshoot.md",
    "active:operation": "researchers/how-to/control-jobs.md#act-on-many-jobs-at-once",
    "help_desk:job": "researchers/how-to/ask-for-help.md",
    "help_desk:run": "researchers/how-to/ask-for-help.md",
    "help_desk:entry": "researchers/how-to/ask-for-help.md",
    "terminal:page": "researchers/how-to/terminal.md",
    "files:browse": "researchers/how-to/files.md",
    "files:deleted": "researchers/how-to/files.md#delete-and-undo",
    "interactive:page": "researchers/how-to/apps.md",
    "interactive:form": "researchers/how-to/apps.md",
    "clusters:list": "researchers/how-to/clusters.md",
    "usage:cluster": "researchers/how-to/clusters.md",
    "usage:node": "researchers/how-to/clusters.md#look-at-a-node",
    "software:page": "researchers/how-to/software.md",
    "usage:hours": "researchers/how-to/hours.md",
    "usage:report": "admins/cluster-usage.md",
    "tokens": "researchers/how-to/use-the-api.md#get-a-token",
    "centre:announcements": "admins/centre.md#post-an-announcement",
    "centre:acceptances": "admins/centre.md#ask-users-to-accept-terms",
    "in_use:page": "admins/in-use.md",
    "audit": "admins/audit.md",
}

_INLINE_SCRIPT = re.compile(rb"<script>(.*?)</script>", re.DOTALL)

register = template.Library()


@register.simple_tag
def manual_url(page: str) -> str:
    """Return the address of a page of the manual, given its path in docs/ and any anchor.

    Write the page as a literal, such as `{% manual_url "admins/audit.md#outcomes" %}`, so that
    the tests can check that it exists.
    """
    source, separator, anchor = page.partition("#")
    directory = f"{source.removesuffix('.md')}/".removesuffix("index/")
    return f"{get_script_prefix()}{PREFIX}{directory}{separator}{anchor}"


@register.simple_tag
def manual_url_for_route(route_name: str) -> str:
    """Return the address of the manual's page about a screen, or an empty string if it has none."""
    page = PAGES_BY_ROUTE.get(route_name)
    return manual_url(page) if page else ""


def serve_manual(get_response: View) -> View:
    """Return the middleware that answers requests for the manual's files."""

    def respond(request: HttpRequest) -> HttpResponse:
        if not f"{request.path_info}/".startswith(f"/{PREFIX}"):
            return get_response(request)
        try:
            built_at = (settings.MANUAL_DIR / "index.html").stat().st_mtime
        except FileNotFoundError:
            return plain_text("The manual has not been built. Run make docs in this checkout.", 404)
        file = _scan(settings.MANUAL_DIR, built_at).files.get(request.path_info)
        if file is None:
            return get_response(request)
        response: HttpResponse = WhiteNoiseMiddleware.serve(file, request)
        return response

    return respond


@lru_cache(maxsize=1)
def _scan(directory: Path, built_at: float) -> WhiteNoise:
    """Index the manual's files. `built_at` is in the cache's key, so a new build is noticed."""
    return WhiteNoise(
        application=None,
        root=directory,
        prefix=PREFIX,
        index_file=True,
        allow_all_origins=False,
        add_headers_function=_add_content_security_policy,
    )


def _add_content_security_policy(headers: Headers, path: str, url: str) -> None:
    """Give a file the portal's policy, widened only by the hashes of its own inline scripts."""
    scripts = _INLINE_SCRIPT.findall(Path(path).read_bytes()) if path.endswith(".html") else []
    digests = [base64.b64encode(hashlib.sha256(script).digest()).decode() for script in scripts]
    hashes = [f"'sha256-{digest}'" for digest in digests]
    headers[CSP_HEADER] = build_policy(update={"script-src": hashes})
