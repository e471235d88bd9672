"""The tests of a module share one portal. A module may have a `portal_options` of its own."""

from pathlib import Path

import pytest

from tests.support.portals.personal import LOCAL_CONFIG, Portal


@pytest.fixture(scope="module")
def portal_options():
    return {"config": LOCAL_CONFIG}


@pytest.fixture(scope="module")
def portal(portal_options, tmp_path_factory):
    running = Portal(tmp_path_factory.mktemp("portal"), **portal_options).start()
    yield running
    running.close()


@pytest.fixture(scope="module")
def signed_in(portal, chromium):
    with chromium.new_context() as context:
        context.request.get(portal.link, max_redirects=0, timeout=120_000)
        return context.storage_state()


@pytest.fixture
def visit(portal, signed_in, open_page):
    """Takes a path in the portal and Playwright's context options. Returns a signed-in page."""

    def signed_in_at(path, **options):
        return open_page(f"{portal.address}/{path}", storage_state=signed_in, **options)

    return signed_in_at


@pytest.fixture
def job(portal):
    return portal.api.new_job("echo hello", cluster="local")


@pytest.fixture
def directory(job):
    return Path(job["directory"])
