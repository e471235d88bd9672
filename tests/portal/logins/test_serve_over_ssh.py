"""`jobdeck serve --ssh`, where a key is enough."""

import re

import pytest

from tests.support.portals.personal import LOCAL_CONFIG
from tests.support.servers.sshd import make_key
from tests.support.waiting import wait_for


def clusters_of(portal):
    return {each["id"]: each["scheduler"] for each in portal.api.call("GET", "clusters")["items"]}


@pytest.mark.parametrize(
    "user",
    [
        pytest.param("ada", marks=pytest.mark.long),
        pytest.param("zed", marks=pytest.mark.long),
        "tess",
        pytest.param("fay", marks=pytest.mark.long),
    ],
    ids=["bash", "zsh", "tcsh", "fish"],
)
def test_one_command_through_a_jump_host_to_a_job(client_machine, user):
    gate = client_machine.login_node("gate")
    client_machine.login_node("oakley", "nobody", more="ProxyJump gate")
    if user != "ada":
        client_machine.slurm.run(
            "root", "sacctmgr", "--immediate", "add", "user", user, "account=bio"
        )
    portal = client_machine.serve("--ssh", f"{user}@oakley")
    assert "Found Slurm on oakley." in portal.log
    assert clusters_of(portal) == {"local": "local", "oakley": "slurm"}
    job = portal.api.run(portal.api.new_job('id -un; echo "[$JOBDECK_CONFIG]"'))
    assert (job["cluster"], job["state"]) == ("oakley", "completed")
    assert portal.api.output(job) == f"{user}\n[]\n"
    assert "Accepted publickey for ada" in gate.log


@pytest.mark.long
def test_cluster_is_remembered_and_its_job_followed_after_a_restart(client_machine):
    sshd = client_machine.login_node("oakley")
    portal = client_machine.portal("--ssh", "oakley").start()
    job = portal.api.new_job("until [ -e released ]; do sleep 0.1; done; exit 3")
    portal.api.call("POST", f"jobs/{job['id']}/submit")
    portal.api.wait_for_state(job, "running")
    portal.stop()
    sshd.stop()

    portal = client_machine.serve()
    assert portal.api.call("GET", f"jobs/{job['id']}")["state"] == "running"
    wait_for(lambda: portal.api.call("GET", "clusters")["items"][1]["problem"])
    sshd.start()
    wait_for(lambda: portal.api.put(f"jobs/{job['id']}/files/released").is_success)
    assert portal.api.wait_for_state(job, "failed")["exit_code"] == 3


@pytest.mark.long
def test_directory_goes_with_a_job_to_other_clusters(client_machine):
    oakley, ruby = client_machine.login_node("oakley"), client_machine.login_node("ruby", "ben")
    config = LOCAL_CONFIG + "".join(
        f'[clusters.{name}]\nscheduler = "slurm"\nhost = "{name}"\n' for name in ("oakley", "ruby")
    )
    api = client_machine.serve(config=config).api
    job = api.new_job("cat data/input; id -un", cluster="local")
    api.call("PUT", f"jobs/{job['id']}/files/data/input", content="温度\n")
    first = api.run(job)

    moved = api.call("PATCH", f"jobs/{job['id']}", json={"cluster": "oakley"})
    assert moved["directory"].startswith(str(oakley.home("ada")))
    second = api.run(moved)
    assert api.output(second) == "温度\nada\n"
    assert [(run["cluster"], run["directory"]) for run in second["runs"]] == [
        ("local", first["directory"]),
        ("oakley", moved["directory"]),
    ]

    copy = api.call("POST", "jobs", json={"copy_of": job["id"], "cluster": "ruby"})
    [directory] = ruby.home("ben").glob("jobdeck/2*")
    assert sorted(path.name for path in directory.iterdir()) == [".jobdeck", "data", "job.sh"]
    assert api.output(api.run(copy)) == "温度\nben\n"

    api.call("DELETE", f"jobs/{job['id']}", params={"files": True})
    assert not [
        *oakley.home("ada").glob("jobdeck/2*"),
        *client_machine.root.glob("home/jobdeck/2*"),
    ]


def refusal_of(client_machine, destination):
    refused = client_machine.portal().command(
        "serve", "--port", "0", "--no-browser", "--ssh", destination
    )
    assert refused.returncode == 1
    assert "Traceback" not in refused.stderr
    return refused.stderr


@pytest.mark.long
def test_login_that_cannot_work_is_refused_and_not_kept(client_machine):
    client_machine.login_node("keyless", takes_key=False)
    changed = client_machine.login_node("changed", known=False)
    with (client_machine.ssh / "known_hosts").open("a") as known_hosts:
        known_hosts.write(
            f"[{changed.host}]:{changed.port} {make_key(client_machine.root / 'other')}\n"
        )
    bare = client_machine.login_node("bare")
    (bare.home("ada") / "bin").mkdir()
    for program in ("bash", "id"):
        (bare.home("ada") / "bin" / program).symlink_to(f"/usr/bin/{program}")
    (bare.home("ada") / ".bash_profile").write_text("PATH=~/bin\n")

    assert "was refused" in refusal_of(client_machine, "keyless")
    assert "has changed" in refusal_of(client_machine, "changed")
    assert "Accepted" not in changed.log
    assert "No scheduler was found on bare" in refusal_of(client_machine, "bare")
    assert "Leave the port out" in refusal_of(client_machine, "keyless:22")
    assert "not an SSH destination" in refusal_of(client_machine, "ada@a;b")
    assert clusters_of(client_machine.serve()) == {"local": "local"}


@pytest.mark.long
def test_check_walks_each_cluster_and_says_how_to_mend_it(client_machine):
    sshd = client_machine.login_node("oakley")
    cluster = '[clusters.oakley]\nscheduler = "slurm"\nhost = "oakley"\n'
    well = client_machine.portal(config=cluster).command("check")
    assert well.returncode == 0, well.stdout
    assert re.findall(r"ok   (.*?):", well.stdout) == [
        *("host key", "login", "commands", "listing"),
        *("other users' jobs", "clock", "jobs directory", "terminal"),
    ]

    late = sshd.home("ada") / "date"
    late.write_text("#!/bin/sh\necho $(($(/bin/date +%s) - 3600))\n")
    late.chmod(0o755)
    (sshd.home("ada") / ".bash_profile").write_text("PATH=~:$PATH\n")
    ill = client_machine.portal(config=cluster + 'bin = "/opt/none"\njobs_dir = "/etc"').command(
        "check"
    )
    assert ill.returncode == 1
    assert re.findall(r"FAIL (.*?):.*\n +(\w+ \w+)", ill.stdout) == [
        ("commands", "Set bin"),
        ("clock", "Run NTP"),
        ("jobs directory", "Set jobs_dir"),
    ]


@pytest.mark.long
def test_gallery_goes_on_without_a_silent_cluster(client_machine):
    oakley, ruby = client_machine.login_node("oakley"), client_machine.login_node("ruby")
    for name in ("first", "second"):
        (template := oakley.home("ada") / "jobdeck/templates" / name).mkdir(parents=True)
        (template / "job.sh").touch()
    config = "".join(
        f'[clusters.{name}]\nscheduler = "slurm"\nhost = "{name}"\n' for name in ("ruby", "oakley")
    )
    api = client_machine.serve(config=config).api
    wait_for(lambda: all(each["reachable"] for each in api.call("GET", "clusters")["items"]))
    ruby.freeze_connections()
    listed = {each["id"] for each in api.call("GET", "templates")["items"]}
    assert {"oakley:first", "oakley:second", "hello"} <= listed
    assert ruby.connections_made == 1  # the silence has not even been noticed yet
