"""Ask for help on an app's session."""

from tests.support.pages.help_page import HelpPage


def test_failed_session_has_its_cause_and_log_but_no_secret(jobdeck, apps):
    secret = "5e" * 24
    apps.install(script=f"echo 'Open /?token=hunter2 with {secret}'; exit 4")
    session = apps.launch()
    job_id = session.wait_for("failed")["job"]
    with next(session.directory.glob("*.out")).open("a") as log:
        log.write(f"It ran at {session.url}")

    assert (
        f"/ask-for-help/jobs/{job_id}/" in jobdeck.browser.get(f"/apps/sessions/{session.id}/").text
    )
    facts = HelpPage(jobdeck, f"jobs/{job_id}").loaded().sections
    assert "App: local:echo" in facts["App"]
    assert "with exit code 4" in facts["Diagnosis"]
    assert "idle_minutes" in facts["Options"]
    assert "hunter2" in session.log
    assert "Open /?token=(hidden) with (hidden)" in facts["Output"]
    assert "It ran at http://app-(hidden).localhost" in facts["Output"]
    assert facts["The app's script"].endswith("exit 4")
    assert "hunter2" not in str(facts)
