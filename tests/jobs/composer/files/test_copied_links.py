"""A relative link reaches the same content in a copy as it did in the original."""

from pathlib import Path

import pytest

from tests.support.pages.linked_template import (
    SCRIPT,
    check_every_copy_on_one_machine,
    make_template,
)


def test_every_copy_on_this_machine(jobdeck):
    check_every_copy_on_one_machine(jobdeck)


@pytest.mark.parametrize("parameters", ["", "parameters: {word: {default: hi}}"])
@pytest.mark.parametrize("script", ["bin/s.sh", "alias.sh"])
def test_script_behind_several_links_becomes_the_jobs_own(jobdeck, script, parameters):
    template = make_template(jobdeck.home / "jobdeck/templates")
    (template / "bin").symlink_to("../common")
    (template / "alias.sh").symlink_to("s.sh")
    (template / "manifest.yml").write_text(f"script: {script}\n{parameters}")

    job = jobdeck.new_job(template="local:linked")

    assert Path(job.directory, script).resolve().is_relative_to(job.directory)
    assert ("word=hi" in Path(job.directory, script).read_text()) == bool(parameters)
    assert (template / "s.sh").read_text() == SCRIPT
