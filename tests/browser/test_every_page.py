"""Every page of a personal portal is inspected, empty and then with real jobs on Slurm."""

import pytest

from tests.jobs.composer.ondemand.job_composer import JobComposer
from tests.support.apps import echo_app
from tests.support.apps.sessions import Session
from tests.support.browser.page_checks import PageChecker
from tests.support.modules import usual_tree
from tests.support.pages.files import make

DIALOG = "dialog h2"
FAIL_IF_WARM = 'assert os.environ["temperature"] == "300", "It boils."'


@pytest.fixture(scope="module")
def portal_options(slurm):
    slurm.cancel_all()
    oakley = slurm.config("oakley", "Oakley", poll_seconds=3)
    yield {"config": oakley + '[clusters.oakley.usage]\nsource = "srun"\nseconds = 5'}
    slurm.cancel_all()


class Tour(PageChecker):
    def __init__(self, page, portal):
        super().__init__(page)
        self.portal = portal

    def go(self, path, *last_to_appear):
        self.visit(f"{self.portal.address}/{path}", *last_to_appear)

    def press(self, button, *last_to_appear):
        self.page.get_by_role("button", name=button, exact=True).first.click()
        self.inspect(*last_to_appear)

    def open_dialog(self, button, *last_to_appear, menu=None):
        if menu:
            self.page.locator("summary", has_text=menu).first.click()
        self.press(button, DIALOG, *last_to_appear)
        self.page.keyboard.press("Escape")


def submitted(api, name, script):
    job = api.new_job(script, name=name)
    api.call("POST", f"jobs/{job['id']}/submit")
    return job


def empty_pages(tour):
    tour.go("jobs/", ".empty")
    tour.page.goto(tour.portal.link)
    tour.inspect("#first-steps", "#ondemand-offer")
    tour.go("active/", "#no-entries")
    tour.go("tokens/", ".empty")
    tour.go("sign-out/", "main form")
    tour.go("nowhere/", ".empty")


def my_jobs(tour, jobs):
    running, failed, draft = (
        f"jobs/{jobs[name]['id']}/" for name in ("running", "failed", "draft")
    )
    tour.go("home/ended/", "#ended-jobs")
    tour.go("search/?q=job", "#found-pages")
    tour.go("jobs/", ".jobs")
    tour.open_dialog("From an earlier job", menu="New Job")
    tour.open_dialog("From a directory", menu="New Job")
    tour.go(draft, "#checks", "#graph")
    tour.open_dialog("Start after…")
    tour.open_dialog("Copy Job", ".saved-files")
    tour.go(f"{draft}options/", "#command")
    tour.go(f"{draft}files/", "#script-warnings .icon", ".ace_directive")
    tour.open_dialog("Delete")
    tour.press("Load a module", "#module-list")
    tour.go(failed, "#last-errors")
    tour.go(f"ask-for-help/{failed}", "#no-mail", "#text-logs-1")
    tour.go(f"{failed}runs/", "#run-1")
    tour.go(f"{failed}runs/1/", "#timeline", "#produced-files h2", "#run-code summary")
    tour.go(f"{failed}runs/1/compare/", "#side-by-side", "#script-difference ins")
    tour.go(running, ".log:has-text('step 1')")
    tour.go(f"{running}output/", ".log:has-text('step 1')")
    tour.go(f"{running}usage/", ".chart")
    tour.page.locator(".chart").first.click()
    tour.inspect(".plot .main-svg")
    tour.page.keyboard.press("Escape")
    tour.press("Save as Template", DIALOG)
    tour.page.keyboard.press("Enter")
    tour.page.locator("a[href*='/jobs/templates/']").first.click()
    tour.inspect("#files")


def projects(tour):
    api = tour.portal.api
    project = api.call("POST", "projects", json={"name": "Benzene"})["id"]
    api.call("POST", "job-actions", json={"action": "move", "filter": {}, "project": project})
    tour.go("jobs/projects/", ".project-figures")
    tour.go(f"jobs/?project={project}", ".project-figures")
    tour.page.get_by_label("Choose all on this page").check()
    tour.open_dialog("Delete…", "#skipped-jobs")


def chain_template(tour):
    api = tour.portal.api
    first, second = api.new_job(template="rates"), api.new_job("true")
    api.call("PATCH", f"jobs/{second['id']}", json={"starts_after": [{"job": first["id"]}]})
    tour.page.goto(f"{tour.portal.address}/jobs/{second['id']}/")
    tour.press("Save the chain as a template…", DIALOG)
    tour.page.keyboard.press("Enter")
    tour.inspect("#steps")


def templates_and_import(tour, jobs):
    tour.page.goto(f"{tour.portal.address}/jobs/")
    tour.press("Import them", "#notes", "text=See your jobs")
    tour.go("jobs/new/?template=your-python", "#outcome", ".template .field-error")
    tour.open_dialog("Shared folders")
    tour.go("jobs/new/?q=nonesuch", "#no-template")
    sweep = f"jobs/{jobs['sweep']['id']}/"
    tour.go(sweep, "#why-failed", "#task-states", "#unfinished")
    tour.go(f"{sweep}values/", "#outcome")


def queues(tour, jobs):
    running = f"active/oakley/{jobs['running']['scheduler_id']}/"
    tour.go("active/?scope=all&by=user", ".groups")
    tour.page.goto(f"{tour.portal.address}/active/?scope=all")
    tour.page.get_by_label(f"Details of job {jobs['running']['scheduler_id']}", exact=True).click()
    tour.inspect(".chart")
    tour.page.get_by_label(f"Choose {jobs['array']['scheduler_id']}", exact=True).check()
    tour.page.locator("#control-menu summary").click()
    tour.press("Release…", "#confirm")
    tour.go(running, ".chart", "#entry-attributes h2")
    tour.go(f"{running}?tab=script", "#script")
    tour.go(f"{running}?tab=processes", ".processes")
    tour.go(f"active/oakley/{jobs['array']['scheduler_id']}/", "#why-waiting")
    order = {"action": "hold", "ids": jobs["array"]["scheduler_id"]}
    operation = tour.portal.api.call("POST", "actions", json=order)
    tour.go(f"actions/{operation['id']}/", ".results")
    tour.go("history/", ".entries")


def terminals(tour):
    tour.go("terminal/?id=", "#no-terminals")
    tour.open_dialog("Interactive job…")
    tour.press("Shell on Oakley", ".terminal-screen[data-state=connected]")
    tour.page.get_by_label("Search", exact=True).click()
    tour.page.get_by_label("Display settings").click()
    tour.inspect("#terminal-search", "#terminal-settings")


def apps(tour):
    echo_app.install(tour.portal.home / "jobdeck/templates", script='fail "No licence is free."')
    Session.launch(tour.portal.api, "oakley:echo").wait_for("failed")
    tour.go("apps/", ".session .notice", "#gallery h3")
    tour.go("apps/launch/oakley/jupyter/", "text=Install JupyterLab")


def files(tour):
    make(tour.portal.home / "data", {"a.csv": b"a,b\n1,2", "old": b"", "link": "old"})
    order = {"action": "delete", "paths": ["data/old"]}
    tour.portal.api.call("POST", "clusters/oakley/file-tasks", json=order)
    tour.go("files/oakley/?path=data/a.csv", ".sheet", ".task.is-done", "#space progress")
    tour.page.get_by_label("Choose link").check()
    tour.open_dialog("Permissions…")
    tour.go("files/oakley/deleted/", "#deleted .task")


def clusters_and_tokens(tour):
    tour.go("clusters/", ".gauges")
    tour.open_dialog("Add a cluster")
    tour.go("clusters/oakley/", "#usage-and-quota h2", ".chart")
    tour.go("clusters/oakley/nodes/node01/", "#jobs-now table")
    tour.go("clusters/oakley/report/", "#use table")
    tour.go("hours/?scope=all", "#table table")
    tour.go("clusters/oakley/software/", "#modules")
    tour.go("tokens/", "table")
    tour.open_dialog("New token")


def terms(tour):
    folder = tour.portal.home.parent
    (folder / "terms.md").write_text("Mine no coins.")
    tour.page.goto("about:blank")
    (folder / "centre.toml").write_text('colour = "gray"\nterms = "terms.md"')
    tour.go("terms/", "main form")
    (folder / "centre.toml").write_text("unknown = 1")
    tour.press("Accept", "#centre-problem")


def test_every_page(portal, slurm, open_page):
    composer = JobComposer(portal.home)
    composer.add("never staged", staged_dir=None)
    composer.template("gaussian", "name: Gaussian")
    broken = portal.home / "jobdeck/templates/broken"
    broken.mkdir(parents=True)
    (broken / "manifest.yml").write_text("name: [")
    modules = usual_tree(portal.home / "modules")
    (portal.home / ".bash_profile").write_text(modules.profile())
    tour = Tour(open_page("about:blank"), portal)
    empty_pages(tour)

    api = portal.api
    slurm.sbatch("ben", "--job-name=water", "--hold", "--wrap=true")
    jobs = {
        "running": submitted(api, "benzene", "#SBATCH -w node01\necho step 1\nsleep 900"),
        "failed": submitted(api, "mesh", "# A comment\nnonesuch"),
        "array": submitted(api, "scan", "#SBATCH --array=1-4 --hold\ntrue"),
        "draft": api.new_job('#SBATCH --time=9-0\n# A comment\necho "$HOME" 1', name="first try"),
    }
    sweep = api.new_job(template="rates", values={"temperature": [300, 310, 320]})
    api.call("PATCH", f"jobs/{sweep['id']}", json={"options": {"array": "1-2"}})
    program = f"jobs/{sweep['id']}/files/rates.py"
    api.call("PUT", program, content=api.get(program).text + FAIL_IF_WARM)
    jobs["sweep"] = api.run(sweep)
    for name in (".env", "inputs/water.xyz"):  # for the rows of Save as Template
        api.call("PUT", f"jobs/{jobs['running']['id']}/files/{name}", content="text")
    for name, state in {"running": "running", "failed": "failed", "array": "held"}.items():
        jobs[name] = api.wait_for_state(jobs[name], state)
    after = [{"job": jobs["running"]["id"]}, {"job": jobs["failed"]["id"], "after": "end"}]
    api.call("PATCH", f"jobs/{jobs['draft']['id']}", json={"starts_after": after})
    my_jobs(tour, jobs)
    projects(tour)
    chain_template(tour)
    templates_and_import(tour, jobs)
    queues(tour, jobs)
    terminals(tour)
    apps(tour)
    files(tour)
    clusters_and_tokens(tour)
    terms(tour)

    assert not tour.faults, "\n".join(tour.faults)
