"""Each built-in app for real, on a Slurm node that a personal portal reaches through sshd."""

import re
import subprocess
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.support.apps.neighbour import as_ben, check_neighbour_gets_nothing, processes_of
from tests.support.apps.notebooks import Kernel, Notebook
from tests.support.apps.sessions import Session, stop_all
from tests.support.modules import ModuleTree
from tests.support.portals.client_machine import ClientMachine
from tests.support.portals.deployments import write_as_ada
from tests.support.session.requirements import need_program, need_tool
from tests.support.waiting import wait_for

# A profile as people have them, which must get in no app's way.
PROFILE = """
export http_proxy=http://127.0.0.1:1 XDG_RUNTIME_DIR=/run/user/missing
cd /usr
"""


@pytest.fixture(scope="module")
def setting(slurm, gridengine, htcondor, tmp_path_factory):
    clusters = {"Oakley": slurm, "Rocks": gridengine, "OSPool": htcondor}
    tables = [
        f'{cluster.config(title.lower(), title, poll_seconds=20)}host = "login"\n'
        "usage = { seconds = 60 }\n"
        for title, cluster in clusters.items()
    ]
    with ClientMachine(tmp_path_factory.mktemp("client"), slurm) as machine:
        for cluster in clusters.values():
            machine.callback(cluster.cancel_all)
        sshd = machine.login_node("login", config="DisableForwarding yes")
        home = sshd.home("ada")
        modules = ModuleTree(sshd.directory / "modules")
        modules.add("marimo/1", path=need_tool("apps/bin"))
        with (home / ".bash_profile").open("a") as profile:
            profile.write(modules.profile() + PROFILE)
        (home / ".conda").mkdir()
        (home / ".conda/environments.txt").write_text(need_tool("code-server"))
        (home / ".virtualenvs").mkdir()
        (home / ".virtualenvs/apps").symlink_to(need_tool("apps"))
        portal = machine.serve(config="".join(tables))
        yield SimpleNamespace(portal=portal, sshd=sshd, home=home)


@pytest.fixture(scope="module")
def portal(setting):
    return setting.portal


@pytest.fixture(autouse=True)
def _stop_sessions(portal):
    yield
    stop_all(portal.api)


def open_app(page):
    with page.context.expect_page() as opened:
        page.get_by_role("link", name="Open", exact=True).click()
    return opened.value


def launch_from_gallery(visit, portal, name):
    page = visit("apps/?cluster=oakley")
    page.get_by_role("region", name=name, exact=True).get_by_role("button", name="Launch").click()
    page.wait_for_url(f"{portal.address}/apps/")
    return page, Session.newest(portal.api).ready()


def test_notebook_runs_in_its_job_and_outlasts_a_cut_and_a_restart(setting, portal, slurm, visit):
    page = visit("apps/launch/oakley/jupyter/")
    page.locator("#found-environments").get_by_role("button", name="apps").click()
    page.get_by_label("Cores").fill("2")
    page.get_by_role("button", name="Launch").click()
    page.wait_for_url(f"{portal.address}/apps/")
    session = Session.newest(portal.api).ready()
    card = page.locator(f"#session-{session.id}")
    expect(card).to_contain_text(re.compile(r"Ready\s+on node\d+\s+\d+[hm].* left"))
    expect(page.locator("#toasts")).to_contain_text("JupyterLab is ready")

    notebook = Notebook(open_app(page))
    asked = "print(os.environ['USER'], os.environ['SLURM_CPUS_PER_TASK'], os.getcwd())"
    assert notebook.run(f"import os; kept = 6 * 7; {asked}") == f"ada 2 {setting.home}"
    assert notebook.run("!srun printenv SLURM_JOB_ID") == session.job["scheduler_id"]
    assert check_neighbour_gets_nothing(session, slurm)

    with notebook.reconnecting():
        setting.sshd.drop_connections()
    assert notebook.run("kept") == "42"
    with notebook.reconnecting():
        portal.stop()
        portal.start()
    assert notebook.run("kept + 1") == "43"

    assert portal.api.call("GET", "jobs")["items"] == []
    assert [each["name"] for each in portal.api.call("GET", "queue")["items"]] == ["JupyterLab"]
    page.bring_to_front()
    card.get_by_role("button", name="Stop").click()
    page.get_by_role("button", name="Stop session").click()
    expect(card).to_contain_text("It was stopped.")
    page.goto(f"{session.url}lab/tree/Untitled.ipynb")
    expect(page.locator("main")).to_contain_text("It was stopped.")
    expect(page.get_by_role("button", name="Launch again")).to_be_visible()


@pytest.mark.parametrize("cluster", ["rocks", "ospool"])
def test_jupyter_starts_on_the_other_schedulers(cluster, portal):
    options = {"memory_bytes": None} if cluster == "rocks" else {}
    session = Session.launch(portal.api, "jupyter", cluster, options, environment=need_tool("apps"))

    with Kernel(session.ready()) as kernel:
        assert kernel.run("import getpass; print(getpass.getuser())") == "ada"


def test_vs_code_from_a_conda_environment_opens_a_file(setting, portal, slurm, visit):
    write_as_ada(setting.home / "hello.txt", "from the cluster")
    page, session = launch_from_gallery(visit, portal, "VS Code")

    editor = open_app(page)

    # On a busy machine VS Code takes minutes to load, and asks this at any moment meanwhile.
    trust = editor.get_by_role("button", name="Yes, I trust the authors")
    editor.add_locator_handler(trust, lambda: trust.click())
    editor.get_by_role("treeitem", name="hello.txt").click(timeout=240_000)
    text = editor.locator(".editor-instance .view-lines")
    expect(text).to_contain_text("from the cluster", timeout=240_000)
    assert check_neighbour_gets_nothing(session, slurm)


def test_marimo_from_a_module_runs_a_notebook_and_demands_its_token(setting, portal, slurm, visit):
    cell = "@app.cell\ndef _():\n    print('answer', 6 * 7)\n    return\n"
    write_as_ada(setting.home / "sums.py", f"import marimo\napp = marimo.App()\n\n{cell}")
    session = Session.launch(portal.api, "marimo", "oakley", modules="marimo").ready()

    notebook = visit("apps/")
    notebook.goto(f"{session.url}?file=sums.py")

    def has_run():  # It shows its button before it has a kernel.
        notebook.locator(".cm-content").first.hover()
        notebook.get_by_test_id("run-button").first.click()
        return notebook.get_by_text("answer 42").count()

    wait_for(has_run)
    answers = check_neighbour_gets_nothing(session, slurm)
    assert any(each.startswith("HTTP/1.1 303") for each in answers.values())
    assert session.status["token"] not in notebook.content()


def test_tensorboard_lists_a_run(setting, portal, slurm):
    write = "from tensorboard.summary import Writer as W; w = W('runs/first')"
    write += "; w.add_scalar('loss', 0.5, 1); w.close()"
    subprocess.run([need_tool("apps/bin/python"), "-c", write], cwd=setting.home, check=True)
    session = Session.launch(portal.api, "tensorboard", "oakley", environment=need_tool("apps"))

    with session.ready().client() as app:
        assert "TensorBoard" in app.get("").text
        query = {"run": "first", "tag": "loss"}
        wait_for(lambda: app.get("data/plugin/scalars/scalars", params=query).is_success)
        assert app.get("data/plugin/scalars/scalars", params=query).json()[0][1:] == [1, 0.5]
    assert check_neighbour_gets_nothing(session, slurm)


def test_desktop_takes_keys_follows_the_window_and_shares_text(setting, portal, slurm, visit):
    for program in ("Xvnc", "xterm", "xclip", "openbox"):
        need_program(program)
    page, session = launch_from_gallery(visit, portal, "Desktop")
    desktop = open_app(page)
    canvas = desktop.locator("canvas")
    expect(desktop.locator("h1")).to_contain_text("Desktop on")

    desktop.set_viewport_size({"width": 900, "height": 700})
    expect(canvas).to_have_attribute("width", "900")
    xterm = wait_for(lambda: [x for x in processes_of(session) if x.name() == "xterm"])[0]
    wait_for(xterm.children)
    desktop.get_by_text("Clipboard", exact=True).click()
    desktop.get_by_label("The desktop's clipboard").fill("Müller 温度")
    desktop.get_by_text("Clipboard", exact=True).click()
    canvas.click(position={"x": 200, "y": 150})
    desktop.keyboard.type("xclip -o -sel c >~/pasted; printf back | xclip -sel c\n")
    expect(desktop.locator("#clipboard")).to_have_value("back")
    assert (setting.home / "pasted").read_text() == "Müller 温度"

    assert check_neighbour_gets_nothing(session, slurm)
    display = {"DISPLAY": xterm.environ()["DISPLAY"]}
    assert "Can't open display" in as_ben("xclip", "-o", **display).stderr


def test_any_web_server_is_served_from_a_private_network(setting, portal, slurm, visit):
    (setting.home / "site").mkdir()
    write_as_ada(setting.home / "site/index.html", "<h1>My results</h1>")
    page = visit("apps/?cluster=oakley")
    page.get_by_role("region", name="Any web server").get_by_role("link", name="Set up").click()
    page.get_by_label("Command").fill("echo $port >~/port; python3 -m http.server $port")
    page.get_by_label("Start in").fill("~/site")
    page.get_by_role("button", name="Launch").click()
    page.wait_for_url(f"{portal.address}/apps/")
    session = Session.newest(portal.api).ready()

    expect(open_app(page).get_by_role("heading")).to_have_text("My results")

    check_neighbour_gets_nothing(session, slurm)
    port = (setting.home / "port").read_text().strip()
    assert as_ben("curl", "--silent", f"http://127.0.0.1:{port}/").returncode == 7
