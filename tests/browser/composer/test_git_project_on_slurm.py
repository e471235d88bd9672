"""A researcher's day with a git project, on real Slurm behind sshd."""

import re
import subprocess

from playwright.sync_api import expect

from tests.support.browser.page_checks import PageChecker
from tests.support.git_projects import GitProject

FILES = {
    ".gitignore": "*.out\ndata.txt\n",
    "manifest.yml": """\
script: slurm/train.sbatch
parameters:
  rate:
    type: number
    label: Learning rate
    default: 0.1
""",
    "slurm/prep.sbatch": "#!/bin/bash\n#SBATCH --time=5\necho 4 >data.txt\n",
    "slurm/train.sbatch": '#!/bin/bash\n#SBATCH --time=5\npython3 train.py "$rate"\n',
    "train.py": """\
import json, sys
rate, size = float(sys.argv[1]), int(open("data.txt").read())
steps = 1 / (rate - 0.01)
print(json.dumps({"loss": size * rate, "steps": steps}))
""",
}


def test_preparation_sweep_failure_fix_and_plot(client_machine, slurm, open_page):
    home = client_machine.login_node("oakley").home("ada")
    project = GitProject(home / "proj", FILES).path
    subprocess.run(["chown", "-R", "ada:", project], check=True)
    portal = client_machine.serve("--ssh", "oakley", config=None)
    page = open_page(portal.link)
    checker, dialog = PageChecker(page), page.get_by_role("dialog")
    state = page.locator("#job-state")

    def run_where_it_is(script, name):
        page.goto(f"{portal.address}/jobs/")
        page.locator("summary", has_text="New Job").click()
        page.get_by_role("button", name="From a directory").click()
        dialog.get_by_label("Name").fill(name)
        dialog.get_by_label("Directory", exact=True).fill("~/proj")
        expect(dialog.get_by_label("slurm/train.sbatch")).to_be_checked()
        dialog.get_by_label(script).check()
        dialog.get_by_label("Run it where it is").check()
        dialog.get_by_role("button", name="Create New Job").click()
        expect(page.get_by_role("heading", level=1)).to_have_text(name)

    run_where_it_is("slurm/prep.sbatch", "prepare")
    page.get_by_role("button", name="Submit", exact=True).click()
    expect(state).to_contain_text("Completed")

    run_where_it_is("slurm/train.sbatch", "train")
    page.get_by_label("Learning rate").fill("1e-3 to 1e-1 log 3")
    expect(page.locator("#outcome")).to_contain_text("A sweep of 3 tasks")
    page.get_by_role("button", name="Save values").click()
    expect(page.locator("#sweep")).to_be_visible()
    page.get_by_role("button", name="Submit", exact=True).click()
    expect(state).to_contain_text(re.compile(r"Failed.*3 of 3 done, 1 failed", re.DOTALL))
    expect(page.locator("#task-2")).to_contain_text("ZeroDivisionError")

    mended = FILES["train.py"].replace("(rate - 0.01)", "rate")
    (project / "train.py").write_text(mended)
    page.get_by_role("button", name="Run only the 1 failed task again").click()
    expect(state).to_contain_text("Completed")
    expect(page.locator("#plot-drawing .point")).to_have_count(3)
    expect(page.locator("#task-2 .result")).to_have_text(["0.04", "100"])
    checker.inspect("#plot-summary")

    page.get_by_role("link", name="Runs", exact=True).click()
    page.get_by_role("link", name="Compare").first.click()
    expect(page.locator("#code-difference del")).to_have_text("-steps = 1 / (rate - 0.01)")
    expect(page.locator("#code-difference ins")).to_have_text("+steps = 1 / rate")
    assert slurm.run("ada", "git", "-C", str(project), "status", "--porcelain") == " M train.py\n"
    assert not checker.faults, "\n".join(checker.faults)
