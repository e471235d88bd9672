"""What an app's manifest, form and submit.yml become."""

import pytest

from jobs.interactive.ondemand.manifest.description import ICONS
from jobs.pages import icons

PICTURE = b"\x89PNG\r\n\x1a\n\0"


@pytest.mark.parametrize("on_windows", [False, True])
def test_name_icon_and_fields_are_brought(imported, on_windows):
    manifest = "name: Müller's plots\ncategory: Interactive Apps\nsubcategory: Maps\nrole: x\n"

    app = imported({"manifest.yml": manifest, "icon.png": PICTURE}, on_windows=on_windows)

    assert app.manifest == {
        "name": "Müller's plots",
        "category": "Maps",
        "script": "start.sh",
        "parameters": {
            "title": {"label": "Title", "help": "It heads the page.", "optional": "yes"},
            "size": {"label": "Size", "choices": ["Small", "Large"], "default": "Large"},
            "count": {"label": "Count", "type": "integer", "min": "1", "max": "9", "default": "3"},
            "verbose": {"label": "Verbose", "type": "yes/no", "default": "no"},
            "extra_args": {"label": "Extra args", "optional": "yes"},
        },
        "app": {"listen": "port", "icon": "icon.png"},
    }
    assert (app.path / "icon.png").read_bytes() == PICTURE
    assert [each.partition(": ")[0] for each in app.notes] == ["template/script.sh:1"]


def test_each_icon_that_stands_in_exists():
    assert all(map(icons.icon, ICONS.values()))


@pytest.mark.parametrize("on_windows", [False, True])
def test_what_a_form_loses_is_reported_on_its_line(imported, tmp_path, on_windows):
    form = f"""\
        <%-
          File.write("{tmp_path}/ran", "")
        -%>
        cluster: [oak, elm]
        form_header: Welcome
        form:
          - group
          - secret
          - auto_modules_python
          - kind
          - debug
        <% if admin? %>
          - unlimited
        <% end %>
        attributes:
          group:
            value: <%= Etc.getlogin %>
            pattern: "[a-z]+"
          secret: {{widget: password_field}}
          kind:
            widget: select
            options:
              - [Big, big, data-max-cores: 4]
              - <%= more %>
          debug:
            widget: check_box
            value: <%= 1 %>
        """

    app = imported({"form.yml.erb": form}, on_windows=on_windows)

    expected = {
        1: "was not run",
        4: "offered on all",
        5: "form_header",
        9: "defined outside the app",
        12: "lines in its block were left out",
        17: "Etc.getlogin",
        18: "pattern",
        19: "secret",
        23: "data-max-cores",
        24: "more",
        27: "Ruby computes",
    }
    for line, words in expected.items():
        assert words in app.at(f"form.yml.erb:{line}")
    assert list(app.manifest["parameters"]) == ["group", "kind", "debug"]
    assert "ruby_" not in str(app.manifest)
    assert not (tmp_path / "ran").exists()


def test_job_options_are_brought_or_reported(imported):
    form = """\
        cluster: oak
        form: [bc_num_hours, gb, cluster]
        attributes:
          gb: {value: 8}
          bc_num_hours: {value: 4}
          cluster: {widget: select, options: [oak]}
        """
    submit = """\
        cluster: elm
        script:
          queue_name: short
          native:
            - --mem
            - <%= gb %>G
            - --cpus-per-task=2
            - -N
            - "3"
            - --gres=gpu:<%= gb.to_i / 8 %>
          job_environment: <%= variables %>
        """

    app = imported({"form.yml": form, "submit.yml.erb": submit})

    assert app.manifest["host"] == "oak"
    options = app.manifest["options"]
    assert options.pop("time_limit").startswith("4")
    assert options == {"queue": "short", "memory": "8G", "cores": "2"}
    assert "is now the option `memory`" in app.at("form.yml:4")
    assert "choice of clusters" in app.at("form.yml:6")
    for line in (1, 8, 10, 11):
        assert "left out" in app.at(f"submit.yml.erb:{line}")


@pytest.mark.parametrize("kind", ["basic", "vnc", "vnc_container", "<%= kind %>"])
def test_every_app_has_a_private_network_that_no_field_can_leave(imported, kind):
    form = "form: [listen, port]\nattributes: {listen: {value: token}}"

    app = imported({"form.yml": form, "submit.yml.erb": f"batch_connect:\n  template: {kind}"})

    assert app.manifest["app"]["listen"] == "port"
    assert list(app.manifest["parameters"]) == ["form_listen", "form_port"]
    assert "private network" in app.at("template/script.sh:1")
    assert app.outcome.report.stops_app == (kind not in ("basic", "vnc"))


def test_pages_and_variants_are_reported(imported):
    view = '<form action="/node/<%= host %>/<%= port %>/">\n<input value="<%= password %>">'
    others = ("form.js", "info.md.erb", "local/big.yml")

    app = imported({"view.html.erb": view, **dict.fromkeys(others, "")})

    assert app.manifest["app"]["keeps_base_url"] == "yes"
    assert "does not send this secret" in app.at("view.html.erb:2")
    assert all(app.at(f"{name}:1") for name in others)
