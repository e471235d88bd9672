"""A DAG on real HTCondor, as ada over SSH: drawn, failed and rescued, and one of 1,000 nodes."""

import pytest
from playwright.sync_api import expect

from tests.support.browser.page_checks import PageChecker
from tests.support.portals.client_machine import ClientMachine


@pytest.fixture(scope="module")
def portal(htcondor, slurm, tmp_path_factory):
    config = htcondor.config("pool", "Pool") + 'host = "login"\nusage = { seconds = 20 }\n'
    with ClientMachine(tmp_path_factory.mktemp("client"), slurm) as client_machine:
        client_machine.callback(htcondor.cancel_all)
        client_machine.login_node("login")
        yield client_machine.serve(config=config)


def test_dag_is_drawn_and_rescued(portal, visit):
    job = portal.api.new_job(template="dag", cluster="pool")
    files = f"jobs/{job['id']}/files"
    steps = portal.api.get(f"{files}/step.sh").text
    portal.api.call("PUT", f"{files}/step.sh", content=steps.replace("add) awk", "add) nonesuch"))
    dag = portal.api.get(f"{files}/workflow.dag").text.replace("RETRY", "# RETRY")
    portal.api.call("PUT", f"{files}/workflow.dag", content=dag)
    page = visit(f"jobs/{job['id']}/")
    checker = PageChecker(page)
    expect(page.locator("#checks")).to_contain_text("No problems found")
    expect(page.locator("#box-report")).to_contain_text("Not submitted")

    page.get_by_role("button", name="Submit", exact=True).click()
    portal.api.wait_for_state(job, "failed")
    expect(page.locator("#box-add")).to_contain_text("exit code 127")
    expect(page.locator("#box-report")).to_contain_text("an earlier node failed")
    checker.inspect("#box-add a:text-is('Output')")
    page.get_by_label("Output of add").click()
    expect(page.locator("main")).to_contain_text("nonesuch: command not found")
    page.go_back()

    portal.api.call("PUT", f"{files}/step.sh", content=steps)
    page.get_by_role("button", name="Submit again").click()
    expect(page.locator("dialog")).to_contain_text("2 of 4 nodes are done")
    page.locator("dialog").get_by_role("button", name="Submit").click()
    expect(page.locator("#timeline")).to_contain_text("Continues from workflow.dag.rescue001")
    portal.api.wait_for_state(job, "completed")
    expect(page.locator("#box-prepare")).to_contain_text("in an earlier run")
    expect(page.locator("#box-report")).to_contain_text("Completed")
    assert "add up to 5050" in portal.api.get(f"{files}/report.out").text

    large = portal.api.new_job(template="dag", cluster="pool")
    names = [f"fit{number}" for number in range(999)]
    text = "".join(f"JOB {name} step.sub\n" for name in ["split", *names])
    text += f"PARENT split CHILD {' '.join(names)}\n"
    portal.api.call("PUT", f"jobs/{large['id']}/files/workflow.dag", content=text)
    page.goto(f"{portal.address}/jobs/{large['id']}/")
    page.get_by_role("link", name="fit*").press("Enter")
    expect(page.locator("#graph-list")).to_be_focused()
    following = page.get_by_label("Next page of nodes")
    following.press("Enter")
    expect(page.locator("#graph-pager")).to_contain_text("26–50 of 999")
    with page.expect_response("**/dag/*"):
        page.evaluate("htmx.trigger('#dag', 'refresh')")
    expect(following).to_be_focused()
    checker.inspect("#node-fit25")
    assert not checker.faults, "\n".join(checker.faults)
