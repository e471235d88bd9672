"""The system's own Firefox, which Playwright drives by WebDriver BiDi."""

from tests.support.session.requirements import need_program

PREFERENCES = {
    "network.dns.disabled": True,  # It then reaches nothing but the tests' own addresses.
    # One process for all pages starts much sooner.
    "fission.autostart": False,
    "dom.ipc.processCount": 1,
    "dom.ipc.processPrelaunch.enabled": False,
    "ui.prefersReducedMotion": 1,
}


def launch_firefox(playwright):
    return playwright.firefox.launch(
        channel="moz-firefox",
        executable_path=need_program("firefox-esr"),
        firefox_user_prefs=PREFERENCES,
    )
