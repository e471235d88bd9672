"""Writes the templates of apps for tests."""

import shutil
import subprocess
import sys
from pathlib import Path

ECHO = f'exec {sys.executable} "$app_dir/echo_server.py"'


def install(templates, name="echo", script=ECHO, app="{listen: socket}", more=""):
    folder = Path(templates, name)
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "manifest.yml").write_text(f"name: {name.title()}\napp: {app}\n{more}")
    (folder / "start.sh").write_text(f"#!/bin/bash\n{script}\n")
    shutil.copy(Path(__file__).with_name("echo_server.py"), folder)
    return folder


def install_for_ada(home, **options):
    install(home / "jobdeck/templates", **options)
    subprocess.run(["chown", "--recursive", "ada", home / "jobdeck"], check=True)
