"""The manual's pictures of a site: a chemist's job on real Slurm, among other people's jobs."""

import pwd
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.screenshots.camera import Camera
from tests.support.apps.sessions import Session
from tests.support.browser.terminal_page import TerminalPage
from tests.support.pages.files import make
from tests.support.portals.site import site_cluster
from tests.support.servers.sshd import PASSWORDS
from tests.support.session.requirements import need_tool
from tests.support.waiting import wait_for

PROGRAM = Path(__file__).with_name("argon.py")

PRODUCTION = """\
#SBATCH --nodes=2 --ntasks-per-node=1
#SBATCH --mem=512M --time=4:00:00

# Two replicas, one on each node.
srun python3 -u argon.py --kelvin 94 --steps 2000000 --buffer-mib 180"""
LARGE = """\
#SBATCH --nodes=1 --ntasks=8 --time=2:00:00
srun python3 -u argon.py --kelvin 94 --steps 500000"""
ENDED = {
    "argon-equilibrate": "#SBATCH --mem=200M\nsleep 34",
    "argon-solid-40K": "#SBATCH --mem=200M\nsleep 6; exit 2",
    "temperature-sweep": "#SBATCH --mem=200M --array=1-12\nsleep 2",
}
OTHERS = [
    ("ben", "zeolite-dft", "--nodelist=node03 --ntasks=8 --mem=12G --time=1-0"),
    ("cy", "fold-kinase", "--gres=gpu:1 --ntasks=4 --mem=8G --time=8:00:00"),
    ("cy", "align-reads", "--nodelist=node02 --ntasks=4 --mem=6G --time=2:00:00"),
    ("ben", "zeolite-phonons", "--nodes=4 --ntasks=32 --time=12:00:00 --nice=10000"),
]


@pytest.fixture(scope="module")
def jobs_dir():
    """In ada's real home, since the pictures show it."""
    directory = Path(pwd.getpwnam("ada").pw_dir, "jobs")
    directory.mkdir()
    shutil.chown(directory, "ada")
    yield directory
    shutil.rmtree(directory)


@pytest.fixture(scope="module")
def site(slurm, jobs_dir, start_site):
    with slurm.configured(FirstJobId=48201):
        slurm.run("root", "scancel", slurm.sbatch("ben", "--hold", "--wrap=true"))
    everyones = jobs_dir.parents[1] / "$USER" / jobs_dir.name
    extra = f'jobs_dir = "{everyones}"\nusage = {{ source = "srun", seconds = 3 }}'
    return start_site(
        asks="password",
        apps_host="*.apps.localhost",
        workers=1,
        clusters=lambda sshd: site_cluster(sshd, slurm, extra=extra),
    )


@pytest.fixture
def page(site, open_page):
    """Return a browser page in which ada has signed in."""
    page = open_page(
        site.address,
        ignore_https_errors=True,
        viewport={"width": 1280, "height": 1060},
        device_scale_factor=1.5,
    )
    page.get_by_label("User name").fill("ada")
    page.get_by_label("Password").fill(PASSWORDS["ada"])
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("banner")).to_contain_text("ada")
    return page


def new_job(api, name, script):
    job = api.new_job(script, name=name)
    api.call("PUT", f"jobs/{job['id']}/files/argon.py", content=PROGRAM.read_bytes())
    return job


def test_a_running_job_among_others(site, slurm, page):
    ada, camera = site.api("ada"), Camera(page)
    production = new_job(ada, "argon-liquid-94K", PRODUCTION)
    ada.call("POST", f"jobs/{production['id']}/submit")
    production = ada.wait_for_state(production, "running")
    for user, name, options in OTHERS:
        slurm.sbatch(user, f"--job-name={name}", *options.split(), "--wrap=sleep 3600")
    ada.call("POST", f"jobs/{new_job(ada, 'argon-eight-replicas', LARGE)['id']}/submit")
    wait_for(lambda: ada.call("GET", "queue?scope=all&state=running")["count"] == 4)

    page.goto(f"{site.address}/active/?scope=all")
    page.get_by_label(f"Details of job {production['scheduler_id']}").click()
    after_a_minute = ".is-open .column-time:has-text('1m')"
    camera.take("active-jobs", after_a_minute, ".chart", down_to="#entries")
    page.goto(f"{site.address}/jobs/{production['id']}/")
    camera.take("job", ".log:has-text('kJ/mol')", "#next-script .code", down_to="#overview")


@contextmanager
def notebook(site, jobs_dir):
    environment = jobs_dir.parent / ".virtualenvs/ml"
    environment.parent.mkdir()
    environment.symlink_to(need_tool("apps"))
    try:
        options = {"cores": 2, "memory_bytes": 4 * 1024**3, "time_limit_seconds": 4 * 3600}
        session = Session.launch(
            site.api("ada"), "jupyter", "", options, environment=str(environment)
        )
        yield
        session.stop()
    finally:
        shutil.rmtree(environment.parent)


def test_the_first_page(site, slurm, jobs_dir, page):
    ada = site.api("ada")
    for name, script in ENDED.items():
        ada.call("POST", f"jobs/{new_job(ada, name, script)['id']}/submit")
    slurm.sbatch("ada", "--job-name=fit-density", "--mem=200M", "-o/dev/null", "--wrap=sleep 9")
    terminal = ada.call("POST", "terminals", json={"cluster": "oakley"})
    page.goto(f"{site.address}/terminal/")
    TerminalPage(page).wait_for().choose("Rename this tab")
    page.get_by_label("Name", exact=True).fill("Editing the inputs")
    page.keyboard.press("Enter")
    expect(page.locator(".terminal-tab")).to_contain_text("Editing the inputs")
    with notebook(site, jobs_dir):
        page.set_viewport_size({"width": 1200, "height": 900})
        page.goto(site.address)
        all_have_ended = f"#ended li:nth-child({len(ENDED) + 1})"
        Camera(page).take("home", "#under-way a.primary", all_have_ended, down_to="#overview-cards")
    ada.call("DELETE", f"terminals/{terminal['id']}")


def test_a_terminal_in_an_interactive_job(site, page):
    page.set_viewport_size({"width": 1000, "height": 470})
    page.get_by_role("link", name="Terminal", exact=True).click()
    terminal = TerminalPage(page).wait_for()
    terminal.choose("Interactive job")
    page.get_by_role("button", name="Start").click()
    expect(terminal.tab).to_contain_text("left")
    terminal.shows("ada@")
    terminal.run(r"cd ~ada; HOME=$PWD; PS1='\[\e[32m\]\u@$SLURMD_NODENAME\[\e[m\]:\w\$ '; clear")
    terminal.shows("ada@node")
    for line, answer in (
        ("squeue", "shell-"),
        ("sinfo", "PARTITION AVAIL"),
    ):
        terminal.run(line)
        terminal.shows(answer)

    Camera(page).take("terminal", down_to=".xterm-rows:visible")
    ada = site.api("ada")
    for each in ada.call("GET", "terminals")["items"]:
        ada.call("DELETE", f"terminals/{each['id']}")
    expect(page.locator("#no-terminals")).to_be_visible()


def test_a_notebook_that_is_ready(site, jobs_dir, page):
    with notebook(site, jobs_dir):
        page.set_viewport_size({"width": 1100, "height": 900})
        page.goto(f"{site.address}/apps/")
        Camera(page).take(
            "apps", ".session a.primary", ".usage-now", "#gallery h3", down_to="#gallery"
        )


def test_files_with_a_table_open(site, jobs_dir, page):
    rows = (f"{90 + 2 * n},{-5.91 + 0.031 * n:.3f},{1.42 - 0.011 * n:.3f}" for n in range(9))
    table = "\n".join(["kelvin,energy_kj_mol,density_g_cm3", *rows]).encode()
    names = ("README.md", "fit.ipynb", "energy.png", "job.sh", "report.html")
    study = dict.fromkeys(names, PROGRAM.read_bytes()) | {"results.csv": table}
    folder = make(jobs_dir / "argon", study | {"inputs": None, "trajectories": None})
    subprocess.run(["chown", "-R", "ada:", folder], check=True)
    page.set_viewport_size({"width": 1200, "height": 800})
    page.goto(f"{site.address}/files/oakley/?path={folder}/results.csv")
    Camera(page).take("files", "#space progress", "#places a", down_to="#workspace")
