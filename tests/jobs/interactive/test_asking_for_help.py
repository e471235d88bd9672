"""Ask for help on an app's session."""

from tests.support.pages.help_page import HelpPage


def test_failed_session_has_its_cause_and_log_but_no_secret(jobdeck, apps):
    secret = "5e" * 32
    apps.install(script=f"echo 'Open /?token=hunter2 with {secret}'; exit 4")
    session = apps.launch()
    job_id = session.wait_for("failed")["job"]

    assert (
        f"/ask-for-help/jobs/{job_id}/" in jobdeck.browser.get(f"/apps/sessions/{session.id}/").text
    )
    facts = HelpPage(jobdeck, f"jobs/{job_id}").loaded().sections
    assert "App: local:echo" in facts["App"]
    assert "with exit code 4" in facts["Diagnosis"]
    assert "idle_minutes" in facts["Options"]
    assert "hunter2" in session.log
    assert "Open /?token=(hidden) with (hidden)" in facts["Output"]
    assert "hunter2" not in str(facts)
