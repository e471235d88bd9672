"""Generated, oversized and deeply nested input, to a portal whose memory is capped."""

import json
import re
import time
from pathlib import Path

import pytest
import requests
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from jobs.files.transfers import tus
from tests.support.pages.http_clients import signed_in_to_portal
from tests.support.portals.personal import LOCAL_CONFIG, Portal
from tests.support.session.requirements import need_program
from tests.support.waiting import wait_for

ADDRESS_SPACE_FOR_DATA = 2 * 1024**3  # much of which is the untouched stacks of its threads
MAX_RESIDENT_BYTES = 400 * 1024**2
WIDE = "1-999999999999"


@pytest.fixture(scope="module")
def portal(tmp_path_factory):
    cap = [need_program("prlimit"), f"--data={ADDRESS_SPACE_FOR_DATA}"]
    portal = Portal(tmp_path_factory.mktemp("portal"), config=LOCAL_CONFIG, wrapper=cap).start()
    yield portal
    status = Path(f"/proc/{portal.process.pid}/status").read_text()
    peak = 1024 * max(map(int, re.findall(r"VmHWM:\s*(\d+)", status)))
    portal.close()
    print(f"\nThe portal's memory peaked at {peak / 1024**2:.0f} MiB.")
    assert peak < MAX_RESIDENT_BYTES


def below(folder, path):
    """Any text, as a path that cannot leave `folder`."""
    return f"{folder}/{path.replace('..', '_').replace('%', '_')}"


def confine(case):
    """Every path stays in the throw-away home, and nothing that is uploaded can be run."""
    if "path" in case.path_parameters:
        case.path_parameters["path"] = below("uploads", str(case.path_parameters["path"]))
    if "path" in case.query:
        case.query["path"] = below("~/given", str(case.query["path"]))
    if isinstance(case.body, dict):
        if isinstance(paths := case.body.get("paths"), list):
            case.body["paths"] = [below("~/given", x) if isinstance(x, str) else x for x in paths]
        for key, folder in (("path", "~/given"), ("to", "~/given"), ("script", "scripts")):
            if isinstance(case.body.get(key), str):
                case.body[key] = below(folder, case.body[key])
        options = case.body.get("options")
        if isinstance(options, dict) and isinstance(options.get("arguments"), list):
            options["arguments"] = [
                f"--comment={each}" if isinstance(each, str) else each
                for each in options["arguments"]
            ]


def aim(case, job):
    """Generated ids name nothing, and would only ever meet a 404."""
    real = {"jobs": job["id"], "clusters": job["cluster"], "queue": job["scheduler_id"]}
    if "id" in case.path_parameters:
        case.path_parameters["id"] = real.get(case.path.split("/")[3], 1)
    for values in (case.path_parameters, case.query, case.body):
        if isinstance(values, dict) and "cluster" in values:
            values["cluster"] = job["cluster"]


def run_schemathesis(api, examples, verify=True):
    # It is slow to load, which the other tests' processes are spared.
    import schemathesis
    from schemathesis.specs.openapi.checks import response_schema_conformance

    schemathesis.serializer.alias(tus.DATA_TYPE, "application/octet-stream")
    schema = schemathesis.openapi.from_dict(api.call("GET", "openapi.json"))
    origin = str(api.base_url).removesuffix("/api/v1/")
    job = api.run(api.new_job("true"))
    statuses, failures = [], {}

    def try_out(operation, session):
        cases = st.one_of(
            operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode
        )

        @seed(7)
        @settings(
            max_examples=examples,
            deadline=None,
            database=None,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        )
        @given(cases, st.integers(0, 3))
        def send(case, chance):
            if chance < 3 and operation.label != "DELETE /api/v1/jobs/{id}":
                aim(case, job)
            elif str(case.path_parameters.get("id")) == str(job["id"]):
                return
            confine(case)
            headers = {"Authorization": api.headers["Authorization"]}
            response = case.call(origin, session, headers, timeout=120, verify=verify)
            statuses.append(response.status_code)
            if response.status_code >= 500:
                failures[operation.label] = (case.path_parameters, case.query, case.body)
            elif response.status_code < 300:
                case.validate_response(response, checks=[response_schema_conformance])

        send()

    operations = [each.ok() for each in schema.get_all_operations()]
    with requests.Session() as session:
        session.trust_env = False
        for operation in operations:
            try_out(operation, session)
    accepted = sum(status < 300 for status in statuses)
    print(f"\n{len(statuses):,} requests to {len(operations)} routes, {accepted:,} accepted.")
    assert not failures
    assert accepted > len(operations)
    assert 422 in statuses


@pytest.mark.parametrize("examples", [3, pytest.param(100, marks=pytest.mark.long)])
def test_schemathesis(portal, examples):
    run_schemathesis(portal.api, examples)


@pytest.mark.long
def test_schemathesis_on_a_site(start_site):
    """PostgreSQL refuses text and numbers that SQLite takes."""
    site = start_site()
    run_schemathesis(site.api("ada"), 30, verify=str(site.nginx.certificate))
    check_odd_addresses(site.api("ada"))
    check_bodies(site.api("ada"))


def refusal(api, method, route, **options):
    began = time.monotonic()
    answer = api.request(method, route, **options)
    print(f"{time.monotonic() - began:5.2f} s  {answer.status_code}  {method} {route[:60]}")
    assert 400 <= answer.status_code < 500, answer.text[:500]
    assert len(answer.content) < 20_000
    if "%00" in route and "<center>nginx" in answer.text:  # which passes no such path on
        return answer.text
    return json.dumps(answer.json()["detail"])


def check_bodies(api):
    job = api.new_job()
    routes = [("POST", "jobs"), ("PATCH", f"jobs/{job['id']}"), ("POST", "actions")]
    bodies = [
        "[" * 500_000 + "]" * 500_000,
        '{"options":' * 100_000 + "1" + "}" * 100_000,
        '{"name":' + "[" * 900 + "]" * 900 + "}",
        '{"copy_of":' + "9" * 100_000 + "}",
        '{"copy_of":' + "9" * 100 + "}",
        '{"copy_of":1e999}',
        '{"name":"\\ud800","template":"hello"}',
        '{"\\ud800":1}',
        json.dumps({"name": "x" * 2_000_000}),
        json.dumps({f"key{number}": 1 for number in range(100_000)}),
        json.dumps({"action": "stop", "keys": ["x"] * 99_999}),
    ]
    for method, route in routes:
        for body in bodies:
            refusal(api, method, route, content=body)
    last_use = {"Connection": "close"}  # the server hangs up on a large body that it has not read
    assert "too large" in refusal(api, "POST", "jobs", content=" " * 3_000_000, headers=last_use)
    assert api.call("GET", f"jobs/{job['id']}") == job


def check_odd_addresses(api):
    job = api.new_job()
    cluster, huge = job["cluster"], "9" * 40
    for method, route in [
        ("GET", f"jobs/{huge}"),
        ("GET", f"actions/{huge}"),
        ("GET", f"queue/{cluster}/{huge}"),
        ("GET", f"queue/{cluster}/%00"),
        ("GET", f"queue/{cluster}/1_[{WIDE}]"),
        ("POST", f"queue/{cluster}/1/stop?key={huge}"),
        ("POST", f"queue/{cluster}/1/signal?signal=%00"),
        ("GET", "clusters/%00/nodes"),
        ("GET", f"jobs?offset={huge}"),
        ("GET", "jobs?" + "a&" * 1500),
        ("GET", f"jobs/{job['id']}/files/{'a/' * 1900}a"),
    ]:
        refusal(api, method, route)
    for search in ("%00", "+".join(map(str, range(1000))), "x" * 3000):
        for route in ("jobs", "queue", "history"):
            assert api.get(f"{route}?q={search}").status_code in (200, 422)


def test_oversized_and_deeply_nested_bodies(portal):
    check_bodies(portal.api)


def test_odd_addresses(portal):
    check_odd_addresses(portal.api)


def problem_of_submit(api, job):
    api.call("POST", f"jobs/{job['id']}/submit")
    return wait_for(lambda: api.call("GET", f"jobs/{job['id']}")["problem"])


def test_wide_ranges(portal):
    api = portal.api
    assert "too wide" in refusal(api, "POST", "actions", json={"action": "stop", "ids": WIDE})
    many = ",".join(map(str, range(15_000)))
    assert "at most" in refusal(api, "POST", "actions", json={"action": "stop", "ids": many})

    by_option, by_directive = api.new_job("true"), api.new_job(f"#SBATCH --array={WIDE}\ntrue")
    api.call("PATCH", f"jobs/{by_option['id']}", json={"options": {"array": WIDE}})
    with signed_in_to_portal(portal) as pages:
        for job in (by_option, by_directive):
            assert pages.get(f"/jobs/{job['id']}/options/").status_code == 200
            api.call("GET", f"jobs/{job['id']}/checks")
            assert "array" in problem_of_submit(api, job)

    array = api.new_job("#SBATCH --hold --array=1-3\ntrue")
    api.call("POST", f"jobs/{array['id']}/submit")
    tasks = f"{api.wait_for_state(array, 'held')['scheduler_id']}_[{WIDE}]"
    action = api.call("POST", "actions", json={"action": "stop", "ids": tasks})
    wait_for(lambda: not api.call("GET", f"actions/{action['id']}")["counts"]["pending"])


@pytest.mark.parametrize(
    "directives",
    [
        "#SBATCH " + "--x " * 100_000,
        "#$ " + "-x " * 130_000,
        "#SBATCH --x\n" * 500_000,
        "#SBATCH " + "-v " * 5000,
        "#SBATCH -" + "v" * 15_000,
    ],
    ids=["one line", "another scheduler's", "many lines", "many words", "many flags"],
)
def test_huge_directives(portal, directives):
    job = portal.api.new_job(f"{directives}\ntrue")
    began = time.monotonic()
    with signed_in_to_portal(portal) as pages:
        assert pages.get(f"/jobs/{job['id']}/options/").status_code == 200
    assert "too long" in problem_of_submit(portal.api, job)
    print(f"{time.monotonic() - began:5.2f} s  to preview and refuse {len(directives):,} bytes")


def test_oversized_and_deeply_nested_manifests(portal):
    laughs = "a0: &a0 [ha, ha]\n" + "".join(
        f"a{level}: &a{level} [{', '.join([f'*a{level - 1}'] * 9)}]\n" for level in range(1, 30)
    )
    manifests = {
        "laughs": f"{laughs}notes: *a29\n",
        "laughing-options": f"{laughs}options: {{queue: *a29}}\n",
        "laughing-key": f"{laughs}? *a29\n: x\n",
        "repeated": f"a: &a {'x' * 30_000}\nrequires: [{', '.join(['*a'] * 7000)}]\n",
        "circular": "notes: &a [*a]\n",
        "deep": "notes: " + "[" * 30_000 + "]" * 30_000,
        "deep-blocks": "- " * 30_000,
        "huge": "notes: " + "x" * 5_000_000,
    }
    for name, text in manifests.items():
        folder = portal.home / "jobdeck/templates" / name
        folder.mkdir(parents=True)
        (folder / "manifest.yml").write_text(text)
        (folder / "job.sh").write_text("#!/bin/bash\n")
        problem = refusal(portal.api, "POST", "jobs", json={"template": f"local:{name}"})
        assert "manifest.yml" in problem
    with signed_in_to_portal(portal) as pages:
        assert "Hello" in pages.get("/jobs/new/").text
