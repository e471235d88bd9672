"""The example of the manual, run as it stands there. A site's is in site/test_whole_site.py."""

import re
import subprocess
from pathlib import Path

from tests.support.paths import JOBDECK, REPOSITORY
from tests.support.portals.personal import LOCAL_CONFIG
from tests.support.session.requirements import need_program


def run_example(directory, env):
    for program in ("curl", "jq"):
        need_program(program)
    page = (REPOSITORY / "docs/researchers/how-to/use-the-api.md").read_text()
    example = re.search(r"## Example\n.*?```bash\n(.*?)```", page, re.DOTALL)[1]
    argv = ["bash", "-euo", "pipefail", "-c", example]
    ran = subprocess.run(argv, cwd=directory, env=env, capture_output=True, text=True, timeout=120)
    assert (ran.returncode, ran.stderr) == (0, "")
    assert ran.stdout == '{"state":"completed","exit_code":0,"problem":""}\n42\n'
    assert not list(directory.iterdir())


def test_on_a_personal_portal(start_portal, tmp_path):
    portal = start_portal(config=LOCAL_CONFIG)
    env = portal.env | {"PORTAL": portal.address, "JOBDECK_DATA_DIR": str(portal.data)}
    run_example(tmp_path, env | {"PATH": f"{Path(JOBDECK).parent}:{env['PATH']}"})
    assert portal.api.call("GET", "jobs")["count"] == 0
