"""The manual is served at /help/, and every link to it from the portal leads somewhere."""

import re
import subprocess
import sys
import tomllib
from urllib.parse import urljoin

import pytest
from django.urls import get_resolver

from portal.web.manual import PAGES_BY_ROUTE, manual_url
from tests.support.paths import REPOSITORY
from tests.support.session.requirements import need_package


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """Build the manual afresh, since the checkout's own build may be old or missing."""
    need_package("material", "mkdocs-material")
    directory = tmp_path_factory.mktemp("manual")
    command = [sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", directory]
    subprocess.run(command, cwd=REPOSITORY, check=True)
    return directory


@pytest.fixture
def manual(built, settings, client):
    """Return a client that is not signed in, and whose requests may not use the database."""
    settings.MANUAL_DIR = built
    return client


def text_of(response):
    assert response.status_code == 200
    return response.getvalue().decode()


def policy_of(response):
    directives = (each.split() for each in response["Content-Security-Policy"].split("; "))
    return {name: set(sources) for name, *sources in directives}


def pages_named_in_templates():
    pages = set()
    for template in (REPOSITORY / "templates").rglob("*.html"):
        for argument in re.findall(r"{% manual_url (\S+)", template.read_text()):
            assert argument[0] in "'\"", f"{template} must name the page as a literal"
            pages.add(argument[1:-1])
    return pages


def route_names(resolver):
    yield from (name for name in resolver.reverse_dict if isinstance(name, str))
    for namespace, (_, included) in resolver.namespace_dict.items():
        yield from (f"{namespace}:{name}" for name in route_names(included))


def test_every_page_and_anchor_that_the_portal_links_to_exists(manual):
    pages = pages_named_in_templates()
    assert "index.md" in pages
    for page in sorted({*pages, *PAGES_BY_ROUTE.values()}):
        path, _, anchor = manual_url(page).partition("#")
        response = manual.get(path)
        assert response.status_code == 200, page
        assert not anchor or f'id="{anchor}"' in text_of(response), page


def test_every_screen_that_has_a_page_exists():
    assert set(PAGES_BY_ROUTE) - set(route_names(get_resolver())) == set()


def test_only_the_manuals_own_inline_scripts_are_allowed(manual, db):
    portal = policy_of(manual.get("/sign-in/"))
    page = policy_of(manual.get("/help/"))

    assert portal["script-src"] == {"'self'"}
    hashes = page["script-src"] - portal["script-src"]
    assert hashes
    assert all(source.startswith("'sha256-") for source in hashes)
    assert page | {"script-src": {"'self'"}} == portal


def test_pages_load_only_files_that_the_portal_has(manual, built):
    loaded = set()
    for page in built.rglob("index.html"):
        addresses = re.findall(
            r'<(?:script|link|img|iframe)\b[^>]*\b(?:src|href)="([^"]+)"', page.read_text()
        )
        loaded |= {urljoin(f"/help/{page.relative_to(built)}", each) for each in addresses}

    assert "/help/logo.svg" in loaded
    assert [each for each in loaded if not each.startswith("/help/")] == []
    assert [each for each in loaded if manual.head(each).status_code != 200] == []


def test_changelog_is_in_the_manual(manual):
    assert "The first release" in text_of(manual.get("/help/changelog/"))


@pytest.mark.parametrize(("path", "location"), [("/help", "help/"), ("/help/admins", "admins/")])
def test_missing_slash_is_added(manual, path, location):
    assert manual.get(path)["Location"] == location


@pytest.mark.parametrize("path", ["/help/nowhere/", "/help/../mkdocs.yml", "/help/theme/hooks.py"])
def test_other_paths_are_not_found(manual, path):
    assert manual.get(path).status_code == 404


def test_checkout_without_a_built_manual_says_how_to_build_it(client, settings, tmp_path):
    settings.MANUAL_DIR = tmp_path
    response = client.get("/help/")
    assert (response.status_code, "make docs" in response.text) == (404, True)


def test_installations_build_with_the_tested_versions():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())
    pinned = {each for each in project["build-system"]["requires"] if each.startswith("mkdocs")}
    assert pinned
    assert pinned <= set((REPOSITORY / "constraints.txt").read_text().splitlines())
