"""The command `jobdeck import-ondemand` for apps, and a session of an app that it has imported."""

import socket
import sys

import pytest
from click.testing import CliRunner

from portal.cli import main
from tests.support.apps import batch_connect
from tests.support.apps.batch_connect import Imported


def test_command_reports_each_app_and_keeps_edits(tmp_path):
    source, templates = tmp_path / "sys", tmp_path / "templates"
    batch_connect.write(source / "broken", {"form.yml": "form: [a]\nattributes: {a: b]\n"})
    batch_connect.write(source / "jupyter", {"template/script.sh.erb": "\n<%= 1 + 1 %>"})
    (source / "dashboard").mkdir()

    def run(path):
        arguments = ["import-ondemand", str(path), str(templates)]
        return CliRunner().invoke(main, arguments, catch_exceptions=False)

    first = run(source)
    assert first.exit_code == 1
    assert f"{source}/broken/form.yml:2 is not valid YAML" in first.output
    assert f"\n{source}/jupyter/template/script.sh.erb:2: Must fix." in first.output
    assert "hides the built-in app jupyter" in first.output
    assert [each.name for each in templates.iterdir()] == ["jupyter"]

    (templates / "jupyter/template/script.sh").write_text("edited")
    second = run(source / "jupyter")
    assert (second.exit_code, "was left as it is" in second.output) == (0, True)
    assert (templates / "jupyter/template/script.sh").read_text() == "edited"
    assert "has no Batch Connect app" in run(source / "dashboard").output


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"template/script.sh": None}, "has no template/script.sh"),
        ({"form.yml": b"\0"}, "is not text"),
        ({"form.yml": "- a list"}, "must have lines such as"),
    ],
)
def test_app_that_cannot_be_read_leaves_no_template(imported, files, problem):
    app = imported(files)

    assert problem in app.outcome.problem
    assert not app.path.exists()


def test_files_never_become_more_open(tmp_path):
    source = batch_connect.write(tmp_path / "plots", {"template/keys/licence": "secret"})
    (source / "template/keys").chmod(0o750)
    (tmp_path / "elsewhere").write_text("secret")
    (source / "template/link").symlink_to(tmp_path / "elsewhere")

    app = Imported(source)

    assert (app.path / "template/keys/licence").stat().st_mode & 0o077 == 0
    assert "yours alone" in app.at("form.yml:1")
    assert "leads out of the app" in app.at("template/link:1")
    assert not (app.path / "template/link").exists()
    source.chmod(0o750)
    assert Imported(source, tmp_path / "again").path.stat().st_mode & 0o077 == 0


def test_imported_app_serves_its_owner_and_has_no_port_on_the_node(apps, jobdeck, tmp_path):
    files = {
        "manifest.yml": "name: Plots\nicon: fa://chart-bar\n",
        "submit.yml": "batch_connect: {template: basic}\nscript: {wall_time: 1800}\n",
        "template/before.sh.erb": "port=$(find_port)\n",
        "template/script.sh.erb": f"""\
            #!/bin/bash
            echo "$port <%= context.size %> <%= context.title %>" >index.html
            exec {sys.executable} -m http.server --bind 0.0.0.0 $port
            """,
        "template/after.sh": 'wait_until_port_used "$host:$port" 60 || clean_up 1\n',
    }
    source = batch_connect.write(tmp_path / "plots", files, on_windows=True)
    Imported(source, jobdeck.home / "jobdeck/templates")

    session = apps.launch("plots", title="温度 $HOME", size="Small").ready()

    with session.client() as app:
        port, page = app.get("").content.decode().split(" ", 1)
    assert page == "s 温度 $HOME\n"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(port)))
