"""The scheduler's verdict follows the typing, also after typing has used up its dry runs."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import type_script

NOT_ASKED = "The scheduler was not asked"
REFUSED = "The job would be refused"


@pytest.mark.long
def test_postponed_verdict_comes_by_itself(visit, job):
    editor = visit(f"jobs/{job['id']}/files/")
    options = visit(f"jobs/{job['id']}/options/")
    for count in range(9000, 9100):
        with editor.expect_response(lambda each: str(count) in (each.request.post_data or "")) as sent:
            type_script(editor, f"#!/bin/bash\n#SBATCH -c {count}\n")
        if sent.value.json()["postponed"]:
            break
    options.get_by_label("Cores").fill("8888")
    expect(editor.locator(".checklist")).to_contain_text(NOT_ASKED)

    expect(editor.locator(".checklist")).to_contain_text(REFUSED)
    expect(options.locator("#checks")).to_contain_text(REFUSED)
    expect(options.get_by_label("Cores")).to_have_value("8888")
