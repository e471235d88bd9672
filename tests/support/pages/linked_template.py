"""A template with every kind of link, and what its copies must be like."""

import os
import subprocess
from pathlib import Path

from jobs.composer.models import Job
from jobs.composer.own_templates import saving

SCRIPT = "#!/bin/bash\ncat data/table inside back > seen\n"
LINKS = {
    "s.sh": "../common/s.sh",
    "data": "../common/data",
    "inside": "sub/own",
    "sub/up": "../inside",
    "back": "../linked/sub/own",
    "roundabout": "data/../s.sh",
    "dangling": "../common/later",
    "absolute": "/scratch/shared",
}


def make_template(source):
    """`source` gets the template `linked`, and the folder `common` that it draws on."""
    for name, text in {
        "common/s.sh": SCRIPT,
        "common/data/table": "shared\n",
        "common/units": "kelvin\n",
        "linked/sub/own": "own\n",
    }.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(text)
    (source / "common/s.sh").chmod(0o755)
    (source / "common/data/units").symlink_to("../units")
    (source / "common/data/again").symlink_to("../data")
    for name, target in LINKS.items():
        (source / "linked" / name).symlink_to(target)
    return source / "linked"


def assert_whole(copy):
    copy = Path(copy)
    assert not (copy / "s.sh").is_symlink()
    assert os.access(copy / "s.sh", os.X_OK)
    assert (copy / "s.sh").read_text() == (copy / "roundabout").read_text() == SCRIPT
    assert (copy / "data/again/table").read_text() == "shared\n"
    assert (copy / "data/units").read_text() == "kelvin\n"
    for name in ("inside", "sub/up", "absolute"):
        assert os.readlink(copy / name) == LINKS[name]
    assert os.readlink(copy / "back") == "sub/own"


def check_every_copy_on_one_machine(user):
    """`user` is a `InProcessPortal`."""
    template = make_template(user.home / "jobdeck/templates")
    project = make_template(user.home / "work")
    subprocess.run(["chown", "-hR", f"--reference={user.home}", user.home], check=True)
    in_place = user.call("POST", "jobs", {"path": f"{project}/s.sh", "in_place": True})
    template_id = f"{in_place['cluster']}:linked"

    made = user.run(user.new_job(template=template_id))
    saved = saving.save_job(Job.objects.get(pk=in_place["id"]), name="Saved", notes="").id
    copies = [
        user.call("POST", "jobs", source)["directory"]
        for source in ({"path": f"{project}/s.sh"}, {"copy_of": in_place["id"]})
    ]

    assert Path(made.directory, "seen").read_text() == "shared\nown\nown\n"
    assert_whole(made.directory)
    assert os.readlink(f"{made.directory}/data") == f"{template.parent}/common/data"
    for copy in (*copies, template.parent / saved.partition(":")[2]):
        assert_whole(copy)
        assert os.readlink(f"{copy}/dangling") == f"{project.parent}/common/later"
