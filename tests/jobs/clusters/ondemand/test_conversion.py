"""`jobdeck import-ondemand`. Whatever it prints is loaded as a site and as a personal portal."""

import grp
import struct
import subprocess
from os import setxattr

import pytest
from click.testing import CliRunner

from jobs.clusters.config.cluster_config import read_config
from portal.cli import main
from tests.support.paths import JOBDECK
from tests.support.session.requirements import published

PLAIN = """\
v2:
  metadata:
    title: Zürich "A"
  login:
    host: login.example.edu
  job:
    adapter: slurm
    bin: /opt/slurm/bin
"""
GRAPHS = """\
  custom:
    ganglia:
      scheme: "https://"
      host: ganglia.example.edu
      segments: [web, graph.php]
      req_query: {c: Big Iron}
      opt_query: {h: "%{h}.example.edu"}
    grafana:
      host: https://grafana.example.edu
      orgId: 3
      dashboard: {name: nodes, uid: abc, panels: {cpu: 20}}
      labels: {cluster: cluster, host: node, jobid: jobid}
"""
OLD = """\
:v1:
  :title: Old
  :validators:
    :cluster:
      - !ruby/object:Validator
        :data: {:groups: [chem], :allow: true}
      - :data: {:groups: [guests], :allow: false}
  :cluster:
    :data:
      :servers:
        :login: {:data: {:host: old.example.edu}}
        :resource_mgr: {:data: {:host: batch.example.edu, :bin: /opt/torque/bin}}
        :scheduler: {:data: {:bin: /opt/moab/bin, :moabhomedir: /var/moab}}
""".replace("{:", "{").replace(", :", ", ")


def acl(kind, *groups):
    return f"{{adapter: group, type: {kind}, groups: [{', '.join(groups)}]}}"


@pytest.fixture
def clusters_d(tmp_path):
    (tmp_path / "clusters.d").mkdir()
    return tmp_path / "clusters.d"


@pytest.fixture
def convert(clusters_d, tmp_path):
    """Takes texts by file name. Returns the site's clusters by id, and the notes."""

    def run(files=None, source=clusters_d):
        for name, text in (files or {}).items():
            (clusters_d / name).write_bytes(text if isinstance(text, bytes) else text.encode())
            (clusters_d / name).chmod(0o644)
        result = CliRunner().invoke(main, ["import-ondemand", str(source)], catch_exceptions=False)
        assert result.exit_code == (0 if result.stdout else 1)
        if not result.stdout:
            return {}, result.stderr
        (tmp_path / "out.toml").write_bytes(result.stdout_bytes)
        site, personal = (read_config(tmp_path / "out.toml", for_site=x) for x in (True, False))
        assert [each.host for each in site] == [each.host for each in personal]
        return {each.id: each for each in site}, result.stderr

    return run


def test_published_samples(convert, clusters_d):
    samples = published("ondemand/published").iterdir()
    clusters, notes = convert({each.name: each.read_bytes() for each in samples})

    schedulers = {name: each.scheduler for name, each in clusters.items()}
    assert schedulers == {"glen": "slurm", "owens": "moab", "quick": "torque"}
    owens = clusters["owens"]
    assert (owens.host, owens.bin) == ("owens.osc.edu", "/opt/torque/bin:/opt/moab/bin")
    assert "/gweb/?c=Owens&h={node}.ten.osc.edu" in owens.usage.links["Ganglia"]
    assert not owens.why_denied(["sysp"])  # that block list is only for reservations
    assert clusters["quick"].why_denied(["users"])
    assert "quick.yml: v2.metadata.hidden" in notes


def test_command_needs_no_settings_and_writes_utf8(clusters_d, tmp_path):
    (clusters_d / "a.yml").write_text(PLAIN)
    env = {"HOME": str(tmp_path / "none"), "PYTHONIOENCODING": "ascii"}
    done = subprocess.run([JOBDECK, "import-ondemand", clusters_d], env=env, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert "Zürich" in done.stdout.decode()
    assert not (tmp_path / "none").exists()


def test_files_as_people_save_them(convert):
    windows = "\ufeff" + PLAIN.replace("\n", "\r\n")
    clusters, notes = convert({"a.yml": PLAIN, "b.yaml": windows, "Zürich 2.yml": PLAIN})

    assert set(clusters) == {"a", "b", "zurich-2"}
    for each in clusters.values():
        assert (each.title, each.bin, each.groups) == ('Zürich "A"', "/opt/slurm/bin", None)
    assert "its id becomes “zurich-2”" in notes


def test_title_may_have_a_joiner_but_no_control_character(convert):
    titles = {"a.yml": r'"👩\u200d🔬"', "b.yml": r'"\e[2J"'}
    clusters, notes = convert({name: PLAIN.replace('Zürich "A"', titles[name]) for name in titles})
    assert [each.title for each in clusters.values()] == ["👩\u200d🔬", "B"]
    assert "b.yml: v2.metadata.title: it is not plain text" in notes


def test_older_layout_with_rubys_symbols_and_tags(convert):
    old = convert({"old.yml": OLD})[0]["old"]
    assert (old.title, old.scheduler, old.host) == ("Old", "moab", "old.example.edu")
    assert old.env == {"PBS_DEFAULT": "batch.example.edu", "MOABHOMEDIR": "/var/moab"}
    assert (old.groups, old.denied_groups) == (["chem"], ["guests"])


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (
            "slurm, conf: /s.conf, cluster: a",
            {"env": {"SLURM_CONF": "/s.conf", "SLURM_CLUSTERS": "a"}},
        ),
        ("slurm, submit_host: 'me@head:2222'", {"host": "head", "port": 2222}),
        ("pbspro, exec: /pbs", {"scheduler": "pbspro", "bin": "/pbs/bin"}),
        ("sge, sge_root: /sge", {"scheduler": "gridengine", "env": {"SGE_ROOT": "/sge"}}),
        ("lsf, bindir: /lsf/bin", {"scheduler": "lsf", "bin": "/lsf/bin"}),
        ("htcondor, bin: relative", {"scheduler": "htcondor", "bin": None}),
    ],
)
def test_adapters(convert, job, expected):
    cluster = convert({"a.yml": f"v2: {{job: {{adapter: {job}}}}}"})[0]["a"]
    assert {key: getattr(cluster, key) for key in expected} == expected


def test_graphs_become_links_and_the_rest_is_listed(convert):
    more = "    bin_overrides: {sbatch: /x}\n  batch_connect: {basic: {script_wrapper: x}}\n"
    clusters, notes = convert({"a.yml": PLAIN + more + GRAPHS})

    assert clusters["a"].usage.links == {
        "Ganglia": "https://ganglia.example.edu/web/"
        "?c=Big+Iron&h={node}.example.edu&cs={start}&ce={end}",
        "Grafana": "https://grafana.example.edu/d/abc/nodes"
        "?orgId=3&var-cluster=a&var-node={node}&from={start_ms}&to={end_ms}",
    }
    for key in ("job.bin_overrides", "batch_connect", "dashboard.panels", "poll_user"):
        assert key in notes


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("v2:\n\tjob: x", "line 2 is not valid YAML"),
        ("", "neither v2: nor v1:"),
        (PLAIN.encode("latin-1"), "not UTF-8"),
        ("<% system('touch ran') %>\n" + PLAIN, "ERB, which is not run"),
        (PLAIN.replace("slurm\n", "kubernetes\n"), "“kubernetes” is not one of"),
        ("v2: {login: {host: a}}", "only for logins"),
        ("v2: &a {job: *a}", "not valid YAML"),
        ("#" * 2**20 + "\n" + PLAIN, "is over 1 MiB"),
    ],
    ids=range(8),
)
def test_broken_file_hides_no_other(convert, text, reason):
    clusters, notes = convert({"bad.yml": text, "bad.yaml": PLAIN, "good.yml": PLAIN})
    assert list(clusters) == ["good"]
    assert reason in notes


def test_nothing_to_import_is_a_failure(convert):
    clusters, notes = convert({"a.yml.bak": PLAIN})
    assert not clusters
    assert "a.yml.bak: left out" in notes
    assert "has no cluster" in notes


@pytest.mark.parametrize(
    ("rules", "admitted", "note"),
    [
        (f"  acls: [{acl('whitelist', 'chem', 'bio')}]", {"chem", "bio"}, ""),
        (f"    acls: [{acl('blocklist', 'bio')}]", {"chem", "art"}, ""),
        (f"  acls: [{acl('allowlist', 'chem', 'bio')}, {acl('blacklist', 'bio')}]", {"chem"}, ""),
        (
            f"    acls: [{acl('allowlist', 'chem', 'art')}]\n"
            f"  acls: [{acl('allowlist', 'chem', 'bio')}]",
            {"chem"},
            "one allow list",
        ),
        (f"  !binary YWNscw==: [{acl('allowlist', 'bio')}]", {"bio"}, ""),
        (f"  x: &x {{acls: [{acl('allowlist', 'bio')}]}}\n  <<: *x", {"bio"}, ""),
        (f"  acls: [{acl('allowlist', 'chem')}, {acl('allowlist', 'bio')}]", set(), "every allow"),
        (f"  acls: [{acl('allowlist')}]", set(), "nobody can use"),
        (f"  acls: [{acl('blocklist', '<%= x %>')}]", set(), "has ERB"),
        (f"  acls: [{acl('greylist', 'bio')}]", set(), "nobody can use"),
        ("  acls: [{adapter: ldap, groups: [chem]}]", set(), "nobody can use"),
        ("  acls: <%= rules %>", set(), "has ERB"),
        ("  metadata: {hidden: true}", set(), "hidden from users"),
        ("    cluster: <%= name %>", set(), "may be another cluster"),
    ],
    ids=range(14),
)
def test_nobody_is_let_in_whom_ondemand_kept_out(convert, rules, admitted, note):
    clusters, notes = convert({"a.yml": PLAIN + rules})
    groups = ("chem", "bio", "art")
    assert {each for each in groups if not clusters["a"].why_denied([each])} == admitted
    assert note in notes


def test_file_that_not_everyone_can_read_keeps_the_others_out(convert, clusters_d):
    convert(dict.fromkeys(["group.yml", "owner.yml", "listed.yml"], PLAIN))
    (clusters_d / "group.yml").chmod(0o640)
    (clusters_d / "owner.yml").chmod(0o600)
    # As after `setfacl -m g:4711:---`: a tag, the rights and an id for each entry.
    entries = [(1, 6, -1), (4, 4, -1), (8, 0, 4711), (16, 4, -1), (32, 4, -1)]
    packed = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *each) for each in entries)
    try:
        setxattr(clusters_d / "listed.yml", "system.posix_acl_access", packed)
    except OSError:
        (clusters_d / "listed.yml").unlink()  # this file system has no such lists
    group = grp.getgrgid((clusters_d / "group.yml").stat().st_gid).gr_name

    clusters, notes = convert()

    assert clusters.pop("group").groups == [group]
    assert f"only the group {group} can read the file" in notes
    for name, cluster in clusters.items():
        assert cluster.why_denied([group])
        assert f"{name}.yml: not everyone can read the file" in notes
