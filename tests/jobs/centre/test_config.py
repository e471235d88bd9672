"""centre.toml: what it changes in pages, and what happens when it is edited or broken."""

import colorsys
import re
from itertools import product

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.test import Client

from jobs.centre import centre_file, colours, config, mail
from portal.diagnostics import centre_check
from tests.support.paths import REPOSITORY
from tests.support.portals.in_process import words

SVG = '<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'


def test_pages_follow_the_file_from_its_making_to_its_removal(jobdeck, centre, monkeypatch):
    assert "My Jobs · Jobdeck" in jobdeck.read("/jobs/")
    centre("""
        name = "R&D <HPC>"
        colour = "navy"
        links = [{ title = "<b>Status", url = "https://status.example.edu/?a&b" }]
        help_links = [{ title = "Guide", url = "/guide" }]
    """)
    page = jobdeck.browser.get("/jobs/").text
    assert "My Jobs · R&amp;D &lt;HPC&gt;</title>" in page
    assert 'href="https://status.example.edu/?a&amp;b" target="_blank">&lt;b&gt;Status' in page
    assert 'href="/guide"' in page
    assert "--brand: #000080;" in page
    assert "Sign in to R&D <HPC>" in words(Client().get("/sign-in/"))

    (centre.folder / "centre.toml").write_bytes('\ufeffname = "Zürich"\r\n'.encode())
    assert "My Jobs · Zürich" in jobdeck.read("/jobs/")

    monkeypatch.setattr(config, "SAVING_SECONDS", 0)
    (centre.folder / "centre.toml").unlink()
    assert "My Jobs · Jobdeck" in jobdeck.read("/jobs/")


@pytest.mark.parametrize("begin_saving", [lambda f: f.unlink(), lambda f: f.write_text("")])
def test_terms_hold_while_an_editor_saves(centre, monkeypatch, begin_saving):
    monkeypatch.setattr(config, "SAVING_SECONDS", 600)
    centre('terms = "terms.md"', terms_md="Be kind.")
    assert config.current().terms
    begin_saving(centre.folder / "centre.toml")
    assert config.current().terms


def test_broken_edit_keeps_the_last_good_settings_and_says_why(jobdeck, centre):
    centre('name = "Oak"')
    jobdeck.read("/jobs/")
    centre('name = "Elm"\ncolor = "red"')
    cause = "color: unknown key. Did you mean colour?"
    for _ in range(2):
        page = jobdeck.read("/jobs/")
        assert "My Jobs · Oak" in page
        assert cause in page
        config._readings.clear()  # as in a process that has just started
    [finding] = centre_check.run_steps()
    assert not finding.ok
    assert cause in finding.message

    centre('name = "Elm"\nlogo = "logo.svg"')
    assert "logo.svg cannot be read" in jobdeck.read("/jobs/")
    centre(logo_svg=SVG)
    assert "mistake" not in jobdeck.read("/jobs/")
    assert config.current().name == "Elm"
    assert [each.ok for each in centre_check.run_steps()] == [True]


@pytest.mark.parametrize(
    ("text", "is_closed"),
    [
        ('name = Oak\nterms = "terms.md"', True),
        ('term = "terms.md"', True),
        ('terms = "lost.md"', True),
        ('terms = "terms.md"'.encode("utf-16"), True),
        ("name = Oak", False),
    ],
)
def test_start_on_a_broken_file_lets_nobody_past_its_terms(jobdeck, centre, text, is_closed):
    centre(text, terms_md="Be kind.")
    for _ in range(2):
        page = jobdeck.browser.get("/jobs/", follow=True)
        assert page.status_code == (503 if is_closed else 200)
        assert "centre.toml" in words(page)
        centre(text)
    centre('terms = "terms.md"')
    assert "Be kind." in words(jobdeck.browser.get("/jobs/", follow=True))


def test_file_that_a_variable_names_must_exist(centre, settings):
    settings.CENTRE_FILE_IS_REQUIRED = True
    assert config.current().is_closed
    assert "No such file" in config.current().problem


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name = “Oak”", "straight quotes"),
        ('name = " "', "name: it is empty"),
        ("xyzzy = 1", "xyzzy: unknown key. The keys are name, "),
        ('colour = "#12"', "colour: “#12” is not a colour"),
        ('help_desk = "a@b.edu\\nBcc: c@d.edu"', "is not one e-mail address"),
        ('links = [{ title = "A", url = "javascript:go()" }]', "links[1].url: “javascript"),
        ('links = [{ title = "A", url = "//example.edu" }]', "must begin with https://"),
        ('links = [{ title = "A", href = "/" }]', "links[1].href: unknown key"),
        ('[[links]]\ntitle = "A"\nurl = "/"\nterms = "t.md"', "Move terms above the first"),
        ('motd = "motd"', "motd: “motd” must be a full path"),
        ('logo = "centre.toml"', "is not a PNG, SVG, JPEG or WebP picture"),
        ('terms = "."', "is not a file"),
    ],
)
def test_mistake_is_named(centre, text, message):
    centre(text)
    with pytest.raises(ImproperlyConfigured, match=re.escape(message)):
        centre_file.read(centre.folder / "centre.toml")


def test_logo_is_served_to_visitors_by_its_content_and_runs_no_script(jobdeck, centre):
    visitor, addresses = Client(), set()
    assert visitor.get("/centre/logo").status_code == 404
    for content, kind in {
        SVG.encode(): "svg+xml",
        b"\x89PNG\r\n\x1a\n": "png",
        b"\xff\xd8\xff\xe0": "jpeg",
        b"RIFF\n\0\0\0WEBP": "webp",
    }.items():
        centre('logo = "logo.png"', logo_png=content)
        address = re.search(r'class="logo" src="(.*?)"', visitor.get("/sign-in/").text)[1]
        logo = visitor.get(address)
        assert (logo.content, logo["Content-Type"]) == (content, f"image/{kind}")
        assert logo["Content-Security-Policy"].startswith("sandbox; default-src 'none';")
        addresses.add(address)
    assert len(addresses) == 4


@pytest.mark.parametrize(
    ("text", "configured", "sender"),
    [
        ("", "deck@example.edu", "deck@example.edu"),
        ('name = "Oak,\\nElm"', "deck@example.edu", '"Oak, Elm" <deck@example.edu>'),
        ('name = "Oak"', "Ops <deck@example.edu>", "Ops <deck@example.edu>"),
    ],
)
def test_mail_comes_from_the_centre(centre, settings, text, configured, sender):
    centre(text)
    settings.DEFAULT_FROM_EMAIL = configured
    assert mail.sender() == sender


def test_any_colour_is_readable_in_both_themes():
    def pairs(css):
        found = re.findall(r"--([\w-]+): light-dark\((#\w+), (#\w+)\)", css)
        return {name: [colours.as_hex(each) for each in both] for name, *both in found}

    def contrast(one, other):
        low, high = sorted(map(colours.luminance, (one, other)))
        return (high + 0.05) / (low + 0.05)

    def hovered(colour):
        return "#" + bytes(round(0.88 * x + 0.12 * 128) for x in bytes.fromhex(colour[1:])).hex()

    assert round(contrast("#767676", "#ffffff"), 2) == 4.54
    own = pairs((REPOSITORY / "static/pages/base.css").read_text())
    backgrounds = ("page", "surface", "sunken", "accent-tint", "warning-tint", "bad-tint")
    texts = ("text", "muted", "good", "warning", "bad", "violet", "info")
    for hue, lightness, saturation in product(range(18), range(11), (0, 0.3, 1)):
        parts = colorsys.hls_to_rgb(hue / 18, lightness / 10, saturation)
        colour = "#" + bytes(round(255 * each) for each in parts).hex()
        derived = pairs(centre_file.Centre(colour=colour).css_tokens)
        assert set(derived) == {"accent", "accent-tint"}
        for theme in (0, 1):
            token = {name: both[theme] for name, both in (own | derived).items()}
            accent, tint = token["accent"], token["accent-tint"]
            used = [(accent, token[each]) for each in backgrounds] + [(accent, hovered(tint))]
            used += [(token[each], tint) for each in texts]
            assert min(contrast(*each) for each in used) >= 4.5, (colour, theme)
