"""`jobdeck import-ondemand` for the settings of the dashboard."""

import pytest
from click.testing import CliRunner

from jobs.centre import centre_file
from portal.cli import main

SVG = '<svg xmlns="http://www.w3.org/2000/svg"/>'
FILES = {
    "ondemand.d/a.yml": """
dashboard_title: Early
dashboard_logo: /public/big.png
dashboard_header_img_logo: "/public/img/white%20logo.svg?v=2"
brand_bg_color: "#123"
pinned_apps: [sys/*]
support_ticket:
  email: {to: help@example.edu, delivery_method: smtp}
nav_bar:
  - files
  - {title: Status, url: "https://status.example.edu"}
  - title: More
    links:
      - group: Ours
      - {title: Wiki, url: "https://wiki.example.edu"}
      - {title: Shell, url: /pun/sys/shell}
      - {title: Run, url: "javascript:go()"}
""",
    "ondemand.d/b.yml.erb": """
dashboard_title: Universität HPC
support_ticket: {email: {from: x@example.edu}}
help_menu:
  - {title: Guide, url: "https://example.edu/guide"}
  - title: Mine
    url: https://example.edu/<%= `touch ran` %>
""",
    "ondemand.d/c.yml": "<% if false %>\ndashboard_title: Never\n<% end %>",
    "apps/dashboard/env": """# The dashboard\r
export OOD_BRAND_BG_COLOR="#c8102e" # scarlet\r
OOD_DASHBOARD_DOCS_URL=https://example.edu/docs#top
MOTD_PATH='/etc/motd'
MOTD_FORMAT=markdown
OOD_ALLOWLIST_PATH=/home:/scratch
OOD_DASHBOARD_TITLE="$(hostname)"
SECRET_KEY_BASE=xyzzy
""",
    "apps/dashboard/initializers/ood.rb": "raise",
    "announcement.md": 'Down on **Monday**.\r\n\r\nSay """no""" to C:\\temp',
    "announcements.d/gpus.yml": "type: :success\nmsg: New GPUs\ndismissible: false",
    "announcements.d/rules.yml": "id: rules\nrequired: true\nmessage: |\n  Mine no coins.",
    "announcements.d/rules2.yml": "required: yes\nmsg: Cite us.",
    "announcements.d/timed.yml": "msg: |\n  <% if Time.now < x %>\n  Soon\n  <% end %>",
    "../../../var/www/ood/public/img/white logo.svg": SVG,
}


@pytest.fixture
def source(tmp_path):
    source = tmp_path / "etc/ood/config"
    for name, text in FILES.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(text)
    return source


def run(*paths):
    return CliRunner().invoke(main, ["import-ondemand", *map(str, paths)], catch_exceptions=False)


def test_everything_is_carried_over_or_named(source, tmp_path):
    result = run(source, tmp_path / "site")
    centre = centre_file.read(tmp_path / "site/centre.toml")

    assert result.exit_code == 0
    assert (centre.name, centre.colour) == ("Universität HPC", "#c8102e")
    assert (centre.logo.content, centre.logo.background) == (SVG.encode(), "#c8102e")
    assert centre.help_desk == "help@example.edu"
    assert [link.title for link in centre.links] == ["Status", "Wiki"]
    assert [link.url for link in centre.help_links] == [
        "https://example.edu/docs#top",
        "https://example.edu/guide",
    ]
    assert (centre.motd.on("oakley"), centre.motd.format) == ("/etc/motd", "markdown")
    assert centre.terms.text == "Mine no coins.\n\n---\n\nCite us."
    assert [(each.text, each.level, each.dismissible) for each in centre.announcements] == [
        ('Down on **Monday**.\n\nSay """no""" to C:\\temp', "warning", True),
        ("New GPUs", "success", False),
    ]
    for left in (
        *("c.yml", "timed.yml", "ood.rb", "env, line 7", "“files”", "“Shell”", "“Run”", "“Mine”"),
        *("dashboard_logo", "pinned_apps", "email.from", "file_roots", "SECRET_KEY_BASE"),
    ):
        assert left in result.stderr
    assert "xyzzy" not in result.output


def test_second_import_doubles_nothing_and_keeps_edits(source, tmp_path):
    site = tmp_path / "site"
    run(source, site)
    first = {file: file.read_bytes() for file in site.iterdir()}
    assert run(source / "ondemand.d", site).stdout.count("is up to date") == 3
    assert {file: file.read_bytes() for file in site.iterdir()} == first

    (site / "centre.toml").write_text('name = "Mine"')
    assert "centre.toml differs from the import, and was kept" in run(source, site).stdout
    assert (site / "centre.toml").read_text() == 'name = "Mine"'
    assert (site / "centre.toml.imported").read_bytes() == first[site / "centre.toml"]


def test_it_names_the_announcements_whose_html_would_show(source, tmp_path):
    (source / "announcements.d/tags.md").write_text("Scratch is <b>full</b>.")
    (source / "announcements.d/block.yml").write_text("required: true\nmsg: <p>Be kind.</p>")
    (source / "announcements.d/code.md").write_text("Run `ssh <user>`: <https://example.edu>")
    notes = run(source, tmp_path / "site").stderr.splitlines()
    assert [each.partition(":")[0] for each in notes if "HTML" in each] == [
        "announcements.d/block.yml",
        "announcements.d/tags.md",
    ]


def test_it_says_what_is_missing(source, tmp_path):
    assert "also name the directory for centre.toml" in run(source).stderr
    result = run(source, tmp_path / "site", "--public", tmp_path)
    assert f"white%20logo.svg?v=2 in {tmp_path} cannot be read" in result.stderr
    assert centre_file.read(tmp_path / "site/centre.toml").logo is None

    (tmp_path / "bare/ondemand.d").mkdir(parents=True)
    assert run(tmp_path / "bare", tmp_path / "other").exit_code == 1
    assert not (tmp_path / "other").exists()
