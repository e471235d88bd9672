"""The clusters' file: each mistake names the file, the key and the fix."""

import subprocess

import pytest
from django.core.exceptions import ImproperlyConfigured

from jobs.clusters.config.cluster_config import read_config
from tests.support.paths import JOBDECK, REPOSITORY
from tests.support.portals.site import UNCONNECTED_SITE

OAKLEY = '[clusters.oakley]\ntitle = "Öakley"\nscheduler = "slurm"\n'
ON_SITE = OAKLEY + 'host = "login.example.edu"\npoll_user = "poll"\n'


@pytest.fixture
def read(tmp_path):
    def from_text(text, for_site=False):
        (tmp_path / "clusters.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_config(tmp_path / "clusters.toml", for_site=for_site)

    return from_text


@pytest.mark.parametrize(
    "text",
    ["\ufeff" + OAKLEY.replace("\n", "\r\n"), OAKLEY.rstrip(), OAKLEY.replace("slurm", "Slurm")],
)
def test_file_as_people_save_it(read, text):
    assert read(text) == read(OAKLEY)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "clusters: none found"),
        (OAKLEY.encode("utf-16"), "Save it as UTF-8"),
        (OAKLEY.replace('"slurm"', "“slurm”"), "straight quotes"),
        (OAKLEY.replace("= ", "=\N{NO-BREAK SPACE}"), "no-break spaces"),
        (OAKLEY.replace("clusters.", "cluster."), "cluster: unknown key"),
        ("[[clusters]]\nscheduler = 'slurm'", r"Add \[clusters.NAME\]"),
        ("[clusters.'a b']\nscheduler = 'slurm'", "letters, digits"),
        ("[clusters.oakley]", 'oakley.scheduler: it is missing. Write it like scheduler = "slurm"'),
        (OAKLEY.replace("slurm", "slrum"), "scheduler: “slrum” is not one of local, slurm"),
        (OAKLEY + "pollseconds = 5", "pollseconds: unknown key. Did you mean poll_seconds"),
        (OAKLEY + 'poll_seconds = "5"', "poll_seconds: .* poll_seconds = 10"),
        (OAKLEY + 'bin = "bin"', "bin: it must be a directory's full path"),
        (OAKLEY + "env = { A = 1 }", "env: .*string"),
        (OAKLEY + 'host = "login:2222"', "host: the port has a key of its own"),
        (OAKLEY + 'host = "-oProxyCommand=x"', "host: .* is not a host's name"),
        (OAKLEY + 'usage = "srun"', "usage: .* usage = { source"),
        (OAKLEY + 'usage.sorce = "srun"', "usage.sorce: unknown key. Did you mean source"),
        (OAKLEY + 'usage.source = "ganglia"', "usage.source: .*'auto', 'scheduler'"),
        (OAKLEY + 'usage.source = "prometheus"', "usage: .*prometheus_url go together"),
        (OAKLEY + 'usage.links.G = "javascript:x"', "usage.links: each must begin with https"),
        (OAKLEY + 'usage.links.G = "https://g/{host}"', "usage.links: {host} is not one of node"),
        (OAKLEY + "port = 2222", "port: it needs a host"),
        (OAKLEY.replace("slurm", "local") + 'host = "login"', "scheduler: the built-in queue"),
    ],
)
def test_mistake(read, text, message):
    with pytest.raises(ImproperlyConfigured, match=f"clusters.toml.*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OAKLEY + 'host = "login"', "poll_user: a site needs it"),
        (ON_SITE.replace('"poll"', '"root"'), "poll_user: it must name an ordinary"),
        (ON_SITE.replace("login.", "ada@login."), "host: leave out the user"),
        (ON_SITE + 'jobs_dir = "/scratch/jobs"', "jobs_dir: each user needs their own"),
        (ON_SITE + 'groups = "chem"', r'groups = \["chem", "bio"\]'),
        (ON_SITE + "groups = []", "groups: .*at least 1"),
        (ON_SITE + 'visibility = "mine"', "'all', 'group' or 'own'"),
    ],
)
def test_mistake_on_a_site(read, text, message):
    with pytest.raises(ImproperlyConfigured, match=f"clusters.toml.*{message}"):
        read(text, for_site=True)


def test_personal_portal_ignores_a_sites_keys(read):
    rules = 'groups = ["chem"]\ndenied_groups = ["guests"]\nvisibility = "own"'
    assert read(ON_SITE + rules) == read(OAKLEY + 'host = "login.example.edu"')


@pytest.mark.parametrize(
    ("rules", "groups", "reason"),
    [
        ("", ["4711"], ""),
        ('groups = ["chem"]', ["chem", "4711"], ""),
        ('denied_groups = ["guests"]', ["chem"], ""),
        ('denied_groups = ["guests"]\ngroups = ["chem"]', ["chem", "guests"], "has guests"),
        ('denied_groups = ["guests"]', ["chem", "4711"], "4711 has no name"),
    ],
)
def test_who_is_kept_out(read, rules, groups, reason):
    [cluster] = read(ON_SITE + rules, for_site=True)
    said = cluster.why_denied(groups)
    assert reason in said
    assert bool(said) == bool(reason)


@pytest.mark.parametrize("command", ["web", "worker", "beat"])
def test_site_cluster_without_a_host_is_refused_at_start(tmp_path, command):
    (tmp_path / "clusters.toml").write_text(OAKLEY + 'poll_user = "poll"')
    env = UNCONNECTED_SITE | {
        "JOBDECK_DATA_DIR": tmp_path,
        "JOBDECK_CONFIG": tmp_path / "clusters.toml",
    }
    started = subprocess.run([JOBDECK, command], env=env, capture_output=True, text=True)
    assert started.returncode == 1
    assert "clusters.oakley.host: a site needs it" in started.stderr
    assert "Traceback" not in started.stderr


def test_shipped_configuration_leaves_visibility_to_the_scheduler():
    [cluster] = read_config(REPOSITORY / "deploy/clusters.toml", for_site=True)
    assert cluster.visibility is None
