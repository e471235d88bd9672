"""A Unix group or an account that nearly everyone has is not a group."""

import re
import shlex

import pytest
from django.contrib.auth.models import User

from jobs.clusters.models import ClusterStatus, Identity
from tests.support.portals.site import site_cluster
from tests.support.servers.sshd import GROUP
from tests.support.waiting import wait_for


def jobs_seen_by(member, scope="all"):
    return sorted(each["name"] for each in member.call("GET", f"queue?scope={scope}")["items"])


def groups_offered_to(member):
    page = member.browser.get("/active/?scope=group").text
    return re.findall(r'value="((?:group|account):[^"]+)"', page)


def with_accounts(member):
    """The member, after a request that has their project accounts looked up."""
    member.user.identities.update(attempted_at=None)
    member.read("/jobs/")
    member.work()
    return member


@pytest.fixture
def general_account(slurm):
    sacctmgr = ("root", "sacctmgr", "--immediate")
    slurm.run(*sacctmgr, "add", "account", "general")
    slurm.run(*sacctmgr, "add", "user", "ada,ben,cy", "account=general")
    yield
    slurm.cancel_all()
    wait_for(lambda: not slurm.run("root", "sacct", "-anX", "--state=PD", "--accounts=general"))
    slurm.run(*sacctmgr, "delete", "account", "general")


def test_default_account_and_everyones_group_show_no_job_on_slurm(jobdeck_site, general_account):
    slurm, held = jobdeck_site.slurm, ("--hold", "--wrap=true")
    jobdeck_site.configure_cluster('visibility = "group"')
    slurm.sbatch("ada", "-Jof-the-lab", *held)
    slurm.sbatch("cy", "-Jdefault-account", "--account=general", *held)
    slurm.run("cy", "sg", GROUP, "-c", shlex.join(["sbatch", "-Jeveryones-group", *held]))
    ben = with_accounts(jobdeck_site.member("ben"))
    slurm.sbatch("ben", "-Jown", "--account=general", *held)
    jobdeck_site.poll()

    assert ben.user.identities.get().accounts == ["chem", "general"]
    assert jobs_seen_by(ben) == ["of-the-lab", "own"]
    assert groups_offered_to(ben) == ["account:chem", "group:chem"]
    jobdeck_site.configure_cluster('visibility = "all"')
    assert len(jobs_seen_by(ben)) == 4
    assert jobs_seen_by(ben, "group") == ["of-the-lab", "own"]

    ClusterStatus.objects.update(teams=None)  # as after an upgrade
    assert jobs_seen_by(ben, "group") == ["own"]
    assert "You are in no group here" in ben.read("/active/?scope=group")


def test_groups_are_judged_by_the_clusters_users_and_again_for_each_new_one(jobdeck_site):
    ben = jobdeck_site.member("ben")
    odd = ["students", "AD\\Domain Users", "70001", "x-ray lab"]
    ben.user.identities.update(groups=["chem", GROUP, *odd])
    jobdeck_site.poll()
    assert groups_offered_to(ben) == ["group:chem", "group:students", "group:x-ray lab"]

    # With ada, ben and cy there are then eleven users, of whom six are students.
    for number in range(8):
        user = User.objects.create(username=f"user{number}")
        groups = ["students"] if number < 5 else ["x-ray lab"]
        Identity.objects.create(user=user, cluster="oakley", name=user.username, groups=groups)
    ClusterStatus.objects.update(inventory_at=None)
    jobdeck_site.poll()
    assert groups_offered_to(ben) == ["group:chem", "group:x-ray lab"]


def test_open_project_shows_no_job_on_grid_engine(jobdeck_site, gridengine):
    for name, entries in {"joint": "ben,cy", "campus": "@chem,@bio", "first": "ben,cy"}.items():
        gridengine.run("root", "qconf", "-au", entries, name)
        project = gridengine.directory / name
        project.write_text(f"name {name}\noticket 0\nfshare 0\nacl {name}\nxacl NONE\n")
        gridengine.run("root", "qconf", "-Aprj", str(project))
    settings = gridengine.directory / "global"
    before = gridengine.run("root", "qconf", "-sconf")
    settings.write_text(re.sub(r"(auto_user_default_project\s+)\S+", r"\1first", before))
    for project in ("bio", "joint", "campus", "first"):
        gridengine.qsub("cy", "true", "-h", "-N", f"in-{project}", "-P", project)
    gridengine.qsub("ada", "true", "-h", "-N", "of-the-lab")
    gridengine.run("root", "qconf", "-Mconf", str(settings))
    jobdeck_site.configure(
        site_cluster(jobdeck_site.sshd, gridengine, extra='visibility = "group"')
    )
    ben = with_accounts(jobdeck_site.member("ben"))
    jobdeck_site.poll()

    assert ben.user.identities.get().accounts == ["bio", "campus", "chem", "first", "joint"]
    assert jobs_seen_by(ben) == ["in-joint", "of-the-lab"]
    assert groups_offered_to(ben) == ["account:joint", "group:chem"]
