"""Writes Batch Connect apps for tests, and imports them."""

import subprocess
from pathlib import Path
from textwrap import dedent

import yaml

from jobs.interactive.ondemand.importing import import_apps

FORM = """\
form: [title, size, count, verbose, extra_args, edition]
attributes:
  title: {label: Title, help: It heads the page.}
  size: {widget: select, value: l, options: [[Small, s], [Large, l]]}
  count: {widget: number_field, value: 3, min: 1, max: 9, required: true}
  verbose: {widget: check_box}
  edition: plots/2.1
"""


def write(app, files=None, *, on_windows=False):
    """Write an app. It has a form and a script, unless `files` has others or gives None for one."""
    files = files or {}
    usual = {"form.yml": FORM, "template/script.sh": "true\n"}
    usual = {name: text for name, text in usual.items() if f"{name}.erb" not in files}
    for name, content in (usual | files).items():
        if isinstance(content, str):
            text = dedent(content)
            content = ("\ufeff" + text.replace("\n", "\r\n") if on_windows else text).encode()
        if content is not None:
            (app / name).parent.mkdir(parents=True, exist_ok=True)
            (app / name).write_bytes(content)
    for path in [app, *app.rglob("*")]:
        path.chmod(0o755 if path.is_dir() else 0o644)
    return app


class Imported:
    def __init__(self, app, templates=None):
        (self.outcome,) = import_apps(app, templates or app.parent / "templates")
        self.path = self.outcome.template
        self.notes = [each.removeprefix(f"{app}/") for each in self.outcome.lines()[1:]]

    @property
    def manifest(self):
        return yaml.safe_load((self.path / "manifest.yml").read_bytes())

    def at(self, place):
        """Return what the report says about FILE:LINE."""
        return " ".join(each for each in self.notes if each.startswith(f"{place}: "))

    def run(self, **values):
        """Return what the start script prints, given the variables that a session has."""
        parameters = self.manifest.get("parameters", {})
        variables = {name: each.get("default", "") for name, each in parameters.items()} | values
        variables |= {"app_dir": self.path, "port": "4711", "base_url": "/s/1/"}
        variables |= {"PATH": "/usr/bin:/bin", "HOME": Path(self.path).parent}
        command = 'fail() { echo "failed: $*"; exit 1; }; source "$app_dir/start.sh"'
        done = subprocess.run(
            ["bash", "-c", command], env=variables, capture_output=True, text=True
        )
        return done.stdout + done.stderr
