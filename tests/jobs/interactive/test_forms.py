"""The gallery, an app's form and its presets, and manifests as people write them."""

import re
import zipfile
from pathlib import Path

import pytest

from jobs.composer.models import Job
from jobs.interactive.models import AppSession, Preset
from tests.support.portals.in_process import words

FORM = "/apps/launch/local/local:echo/"
BUILT_IN = ["jupyter", "code-server", "desktop", "marimo", "tensorboard", "rstudio", "web-server"]


def field(page, name):
    return re.search(rf'name="{name}" value="([^"]*)"', page.text)[1]


def test_apps_and_templates_of_jobs_are_listed_apart(apps, jobdeck, settings, tmp_path):
    apps.install()
    apps.install("gaussian", app="g16")
    settings.SITE_TEMPLATES_DIR = tmp_path / "site"
    (tmp_path / "site").mkdir()
    apps.install("marimo").rename(tmp_path / "site/marimo")
    apps.install("jupyter", app="lab").rename(tmp_path / "site/jupyter")

    listed = jobdeck.call("GET", "apps?cluster=local")["items"]

    others = [(name, "built-in") for name in BUILT_IN if name != "marimo"]
    assert [(x["id"], x["origin"]) for x in listed] == [
        ("local:echo", "own"),
        ("marimo", "site"),
        *others,
    ]
    assert not any(each["problem"] for each in listed)
    templates = {each["id"] for each in jobdeck.call("GET", "templates")["items"]}
    assert templates & {"local:echo", "local:gaussian", "marimo", "jupyter"} == {
        "local:gaussian",
        "jupyter",
    }
    assert "is an app" in jobdeck.request("POST", "jobs", {"template": "local:echo"}).text
    assert jobdeck.request("POST", "app-sessions", {"app": "hello"}).status_code == 404
    assert "RStudio Server Never run" in jobdeck.read("/apps/gallery/")


@pytest.mark.parametrize(
    ("app", "more", "cause"),
    [
        ("{listen: tcp}", "", "“tcp” is not one of socket, port, token"),
        ("{listen: port, programme: x}", "", "“programme” is not one of"),
        ("{listen: port, program: 'a; b'}", "", "Write it like streamlit"),
        ("{listen: port, program: a, install: [--index-url]}", "", "must list packages"),
        ("{listen: port}", "parameters: {port: {}}", "Jobdeck sets $port itself"),
        ("{listen: port}", "parameters: {data: {type: file}}", "takes no upload"),
    ],
)
def test_broken_app_says_what_to_mend(app, more, cause, apps, jobdeck):
    apps.install(app=app, more=more)

    assert cause in jobdeck.read("/apps/gallery/")
    assert cause in jobdeck.request("POST", "app-sessions", {"app": "local:echo"}).json()["detail"]


def test_app_that_was_saved_on_windows_runs(apps):
    folder = apps.install(app="{listen: Socket, keeps_base_url: Yes}")
    for name in ("manifest.yml", "start.sh"):
        text = (folder / name).read_text()
        (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    (folder / "start.sh").rename(folder / "job.sh")

    with apps.launch().ready().client() as app:
        assert app.get("").status_code == 200


def test_form_keeps_to_the_limits_and_remembers_answers_and_presets(apps, jobdeck):
    apps.install(more="options: {cores: 64, time_limit: 2h}\nparameters: {size: {default: small}}")
    jobdeck.poll()
    page = jobdeck.browser.get(FORM)
    assert field(page, "cores") == "4"
    assert "Up to 4 cores" in words(page)
    assert re.search(r"Free now.*: 4 cores ?\. This fits", words(page))
    typed = {"filled": "", "cores": 2, "value-size": "big", "value-idle_minutes": 5}

    for mistake, message in [
        ({"cores": 5}, "allows at most 4 cores"),
        ({"value-idle_minutes": "soon"}, "Mend the fields"),
        ({"value-directory": "~/nowhere"}, "cannot start in ~/nowhere"),
    ]:
        assert message in words(jobdeck.htmx.post(f"{FORM}?launch", typed | mistake))
    too_many = {"app": "local:echo", "options": {"cores": 5}}
    assert jobdeck.request("POST", "app-sessions", too_many).status_code == 422
    assert not Job.objects.exists()

    for cores in (1, 3):
        jobdeck.htmx.post(f"{FORM}?save", typed | {"cores": cores, "preset-name": "<b>Large"})
    preset = Preset.objects.get()
    jobdeck.htmx.post(f"{FORM}?launch", typed)
    assert field(jobdeck.browser.get(FORM), "cores") == "2"
    assert field(jobdeck.browser.get(f"{FORM}?preset={preset.pk}"), "cores") == "3"
    assert "&lt;b&gt;Large" in jobdeck.browser.get(FORM).text

    jobdeck.htmx.post(f"{FORM}now/")
    apps.install()  # Its parameter has gone.
    jobdeck.htmx.post(f"/apps/sessions/{AppSession.objects.first().pk}/again/")
    launched = [
        (x.job.options.cores, x.values.get("size")) for x in AppSession.objects.order_by("pk")
    ]
    assert launched == [(2, "big"), (2, "big"), (2, None)]
    jobdeck.htmx.post(f"/apps/presets/{preset.pk}/delete/")
    assert [each.name for each in Preset.objects.all()] == [""]


def write_wheel(folder):
    """The package `tool`, whose program only fails with a message."""
    info = "tool-1.dist-info"
    files = {
        "tool.py": "def main(): raise SystemExit('The tool has run.')",
        f"{info}/METADATA": "Metadata-Version: 2.1\nName: tool\nVersion: 1\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/entry_points.txt": "[console_scripts]\ntool = tool:main\n",
        f"{info}/RECORD": "",
    }
    with zipfile.ZipFile(Path(folder, "tool-1-py3-none-any.whl"), "w") as wheel:
        for name, text in files.items():
            wheel.writestr(name, text)


def test_app_that_is_nowhere_is_installed_and_then_used(apps, jobdeck, tmp_path):
    pip = f"export PIP_NO_INDEX=1 PIP_FIND_LINKS={tmp_path} PIP_NO_COMPILE=0"
    (jobdeck.home / ".bash_profile").write_text(pip)
    apps.install(script="tool", app="{listen: port, program: tool, install: [tool]}")
    jobdeck.poll_until(
        lambda: "Install…" in jobdeck.read("/apps/gallery/").partition("JupyterLab")[0]
    )
    assert "can install it with pip" in jobdeck.read(f"{FORM}install/")

    jobdeck.htmx.post(f"{FORM}install/")
    jobdeck.poll_until(lambda: "has failed" in jobdeck.read(f"{FORM}install/"))
    assert "No matching distribution" in jobdeck.read(f"{FORM}install/")
    write_wheel(tmp_path)
    assert "Installing Echo" in words(jobdeck.htmx.post(f"{FORM}install/"))
    jobdeck.poll_until(lambda: "is installed" in jobdeck.read(f"{FORM}install/"))
    jobdeck.work()

    session = apps.launch()
    session.wait_for("failed")
    assert "The tool has run." in apps.card(session)
