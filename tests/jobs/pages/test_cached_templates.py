"""A part that is rendered once shows each page its own values, and nothing else."""

import pytest
from django.template import RequestContext, Template
from django.test.utils import override_script_prefix

from jobs.pages import cached_templates

PART = "{{ value }}|{{ secret }}{{ user }}|{% querystring page=2 %}|{% url 'active:list' %}"


@pytest.fixture
def render(settings, rf):
    (engine,) = settings.TEMPLATES
    loaders = [("django.template.loaders.locmem.Loader", {"part.html": PART})]
    options = engine["OPTIONS"] | {"loaders": loaders}
    settings.TEMPLATES = [engine | {"APP_DIRS": False, "OPTIONS": options}]
    page = Template('{% cached_include "part.html" value=value %}')
    cached_templates._render.cache_clear()
    return lambda value, query="": page.render(
        RequestContext(rf.get(f"/?{query}"), {"value": value, "secret": "ada's"})
    )


def test_part_follows_its_values_and_the_address(render):
    assert render("<b>") == render("<b>") == "&lt;b&gt;||?page=2|/active/"
    assert cached_templates._render.cache_info().hits == 1
    assert [render(value).partition("|")[0] for value in (1, True)] == ["1", "True"]
    assert render("<b>", "q=%C3%A9&q=b") == "&lt;b&gt;||?q=%C3%A9&amp;q=b&amp;page=2|/active/"
    with override_script_prefix("/jobdeck/"):
        assert render("<b>").endswith("|/jobdeck/active/")


def test_part_of_a_long_address_is_not_kept(render):
    assert "a" * 4000 in render("", f"q={'a' * 4000}")
    assert cached_templates._render.cache_info().currsize == 0
