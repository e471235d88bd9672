"""The template that the manual teaches its readers to write, run as it stands there."""

import re

from tests.support.paths import REPOSITORY
from tests.support.portals.personal import LOCAL_CONFIG

GUIDE = REPOSITORY / "docs/researchers/how-to/write-a-template.md"


def block_saved_as(name):
    """Return the block of code that the guide tells its reader to save under this name."""
    pattern = rf"Save this as `{re.escape(name)}`.*?```\w+\n(.*?)```"
    return re.search(pattern, GUIDE.read_text(), re.DOTALL)[1]


def test_the_template_prints_what_the_guide_says_and_can_be_swept(start_portal):
    portal = start_portal(config=LOCAL_CONFIG)
    template = portal.home / "jobdeck/templates/pressure"
    template.mkdir(parents=True)
    for name in ("manifest.yml", "job.sh"):
        (template / name).write_text(block_saved_as(name))
    api, request = portal.api, {"template": "local:pressure"}

    job = api.run(api.call("POST", "jobs", json=request))
    assert f"it prints `{api.output(job).strip()}`" in GUIDE.read_text()

    values = {"temperature": "280 to 320 step 10"}
    sweep = api.run(api.call("POST", "jobs", json=request | {"values": values}))
    assert sweep["state"] == "completed"
    assert api.call("GET", f"jobs/{sweep['id']}/tasks")["count"] == 5
