"""Walks every route, so that a new one cannot be mislabelled in the audit log, or left out."""

import inspect

import pytest
from django.http import HttpResponse
from django.urls import URLResolver, get_resolver, path
from django.views.decorators.http import require_POST

from jobs import auditing
from portal.api import api

CHANGING = {"POST", "PUT", "PATCH", "DELETE"}


def forgetful(request):
    return HttpResponse("changed")


@auditing.action("Open terminal")
def silent(request):
    return HttpResponse("changed")


def views(patterns, prefix="/"):
    for each in patterns:
        if isinstance(each, URLResolver):
            yield from views(each.url_patterns, prefix + str(each.pattern))
        else:
            yield prefix + str(each.pattern), each.callback


def methods_of(view):
    """Return the methods that `require_http_methods` names, wherever it is among the decorators."""
    while inspect.isfunction(view):
        if named := inspect.getclosurevars(view).nonlocals.get("request_method_list"):
            return set(named)
        view = getattr(view, "__wrapped__", None)
    return set()


def changing_views(patterns):
    return {route: view for route, view in views(patterns) if methods_of(view) & CHANGING}


def undeclared(by_route):
    return [route for route, view in by_route.items() if not auditing.declaration_of(view)]


def test_every_page_that_takes_a_changing_method_declares_its_action():
    found = changing_views(get_resolver().url_patterns)

    assert {"/jobs/<int:job_id>/clear/", "/logins/<cluster_id>/edit/"} <= found.keys()
    assert undeclared(found) == []
    assert undeclared(changing_views([path("new/", require_POST(forgetful))])) == ["/new/"]


def test_every_changing_operation_of_the_api_declares_its_action():
    found = {
        f"{operation.methods} {route}": operation.view_func
        for router in api._get_bound_routers()
        for route, at_route in router.path_operations.items()
        for operation in at_route.operations
        if CHANGING & set(operation.methods)
    }

    assert "['POST'] actions" in found
    assert undeclared(found) == []


@pytest.fixture
def new_routes(monkeypatch):
    resolver = get_resolver()
    added = [path("forgetful/", forgetful), path("silent/", silent)]
    monkeypatch.setattr(resolver, "url_patterns", [*resolver.url_patterns, *added])


def test_view_that_declares_nothing_can_only_be_read(jobdeck, new_routes):
    assert jobdeck.browser.get("/forgetful/").text == "changed"
    for method in CHANGING:
        assert jobdeck.browser.generic(method, "/forgetful/").status_code == 405


def test_view_that_says_no_outcome_fails_its_tests(jobdeck, new_routes):
    with pytest.raises(UserWarning, match="“Open terminal” has no outcome"):
        jobdeck.browser.post("/silent/")
