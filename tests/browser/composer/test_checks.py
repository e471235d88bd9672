"""The scheduler's verdict follows the typing, also after typing has used up its dry runs."""

from playwright.sync_api import expect

from tests.support.browser.chromium import type_script

REFUSED = "The job would be refused"


def type_until_postponed(page, type_count, is_postponed):
    for count in range(9000, 9100):
        with page.expect_response(
            lambda each, text=str(count): text in (each.request.post_data or "")
        ) as sent:
            type_count(count)
        if is_postponed(sent.value):
            return count
    raise AssertionError("No verdict was postponed.")


def test_postponed_verdict_comes_by_itself(visit, job):
    editor = visit(f"jobs/{job['id']}/files/")
    options = visit(f"jobs/{job['id']}/options/")
    cores = options.get_by_label("Cores")
    in_options = type_until_postponed(
        options, lambda count: cores.fill(str(count)), lambda answer: "check-again" in answer.text()
    )
    in_editor = type_until_postponed(
        editor,
        lambda count: type_script(editor, f"#!/bin/bash\n#SBATCH -c {count}\n"),
        lambda answer: answer.json()["postponed"],
    )

    expect(editor.locator(".checklist")).to_contain_text(
        f"{REFUSED}: “The job asks for {in_editor}"
    )
    expect(options.locator("#checks")).to_contain_text(f"{REFUSED}: “The job asks for {in_options}")
    expect(cores).to_have_value(str(in_options))
