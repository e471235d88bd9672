"""The picker of modules, in the editor and beside a text field."""

from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser.chromium import sideways_overflow
from tests.support.browser.page_checks import PHONE
from tests.support.modules import usual_tree
from tests.support.waiting import wait_for

HEADER = "#!/bin/bash\n#SBATCH --time=5\n\n# Memory\n#SBATCH --mem=10M\n"
# A form's field, for which the editor's button is then pressed.
ADD_FIELD = """() => {
    const field = Object.assign(document.createElement("input"), { id: "field", value: "gcc/9.5" });
    field.heard = [];
    field.oninput = field.onchange = ({ type }) => field.heard.push(type);
    const button = document.querySelector("[data-pick-module]");
    button.dataset.input = "field";
    document.querySelector("main").prepend(field, button);
}"""


def test_modules_are_picked_by_keyboard_on_a_phone(portal, visit, job, tmp_path):
    (portal.home / ".bash_profile").write_text(usual_tree(tmp_path).profile())
    script = Path(job["directory"], "job.sh")
    script.write_text(f"{HEADER}echo hello\n")
    page = visit(f"jobs/{job['id']}/files/", viewport=PHONE)
    button, search = page.locator("[data-pick-module]"), page.get_by_label("Search modules")

    button.press("Enter")
    expect(page.locator("[data-modules]")).to_have_count(9)
    assert not sideways_overflow(page)
    search.fill("large data")
    search.press("Enter")
    expect(page.locator("#editor textarea")).to_be_focused()

    page.keyboard.press("Control+Home")
    button.press("Enter")
    page.locator("[data-modules='python/3.9.1']").click()
    page.keyboard.press("Control+s")
    wait_for(lambda: "python" in script.read_text())
    loads = "module load gcc/12.2 openmpi/4.1 hdf5/1.14\nmodule load python/3.9.1\n"
    assert script.read_text() == f"{HEADER}{loads}echo hello\n"

    page.evaluate(ADD_FIELD)
    button.press("Enter")
    search.fill("library")
    expect(page.locator("[data-modules]")).to_have_count(2)
    for key in ("ArrowDown", "ArrowDown", "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#field")).to_have_value("gcc/9.5 openmpi/4.1")
    assert page.evaluate("field.heard") == ["input", "change"]
    expect(button).to_be_focused()
