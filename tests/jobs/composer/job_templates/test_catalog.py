"""The built-in templates, a site's, and a user's own."""

import os
from pathlib import Path

import pytest

from jobs.composer.models import Job
from tests.support.portals.in_process import page_of, words
from tests.support.portals.personal import LOCAL_CONFIG

OAKLEY = '[clusters.oakley]\nscheduler = "slurm"\nbin = "/nowhere"'
MANIFEST = "name: Müller run\nscript: run.sh\nnotes: |\n  Some **notes**\n"


@pytest.fixture
def site_template(jobdeck, settings):
    settings.SITE_TEMPLATES_DIR = jobdeck.root / "site"
    directory = settings.SITE_TEMPLATES_DIR / "Basic Job"
    directory.mkdir(parents=True)
    for name in ("run.sh", "a.sh"):
        (directory / name).write_text("#!/bin/bash\n")
    return directory


def listed(jobdeck, query=""):
    return {each["id"]: each for each in jobdeck.call("GET", f"templates{query}")["items"]}


def save_as_template(jobdeck, job, name="Mine", notes=""):
    jobdeck.htmx.post(page_of(job, "save-as-template/"), {"name": name, "notes": notes})
    return next(each for each in listed(jobdeck).values() if each["name"] == name)["id"]


def test_built_in_templates_run_on_this_machine(jobdeck):
    offered = listed(jobdeck, "?cluster=local")
    with_forms = [name for name in offered if offered[name]["parameters"]]
    assert list(offered) == ["hello", "workload", "array", "python", *with_forms]
    assert with_forms == ["rates", "your-python"]  # the browser's tests run these
    jobs = {name: jobdeck.new_job(template=name) for name in offered if name not in with_forms}
    script = Path(jobs["workload"].directory, "job.sh")
    script.write_text(script.read_text().replace("--seconds 30", "--seconds 1"))
    jobdeck.call("PATCH", f"jobs/{jobs['workload'].pk}", {"options": {"cores": 2}})

    for job in jobs.values():
        assert "Line " not in jobdeck.read(page_of(job, "script/"))
        jobdeck.submit(job)

    def result(name, pattern):
        assert jobdeck.wait_for_state(jobs[name], "completed", "failed").state == "completed"
        return next(Path(jobs[name].directory).glob(pattern)).read_text()

    assert result("hello", "output-*").endswith("Step 5 of 5\nDone.\n")
    assert "Holding 200 MiB and working on 2 core(s)." in result("workload", "output-*")
    assert result("array", "result-6.txt") == "50000005000000\n"
    assert "\n2000000,3.1" in result("python", "estimates.csv")


def test_gallery_offers_what_suits_the_cluster(jobdeck, site_template):
    jobdeck.configure(LOCAL_CONFIG + OAKLEY)
    (site_template / "manifest.yml").write_text("host: oakley")

    here, there = (jobdeck.read(f"/jobs/new/?cluster={each}") for each in ("local", "oakley"))

    for name in ("Several nodes", "Basic Job"):
        assert (name in here, name in there) == (False, True)
    assert "5 more are for other clusters" in here
    assert jobdeck.new_job(template="Basic Job").cluster == "oakley"
    refusal = jobdeck.request("POST", "jobs", {"template": "multi-node", "cluster": "local"})
    assert "requires multi-node" in refusal.json()["detail"]


def test_template_for_a_cluster_elsewhere_is_offered_here(jobdeck, site_template):
    (site_template / "manifest.yml").write_text("---\nname: From afar\nhost: owens\nicon: x\n")

    assert jobdeck.new_job(template="Basic Job").cluster == "local"


def test_template_needs_no_manifest(jobdeck, site_template):
    assert listed(jobdeck)["Basic Job"]["script"] == "a.sh"
    (site_template / "z.pbs").touch()
    assert listed(jobdeck)["Basic Job"] == {
        "id": "Basic Job",
        "origin": "site",
        "name": "Basic Job",
        "notes": "",
        "script": "z.pbs",
        "categories": [],
        "parameters": [],
        "steps": [],
        "problem": "",
        "remarks": ["No script is named, so z.pbs is submitted rather than a.sh, run.sh."],
    }


def test_sites_template_hides_a_built_in_one(jobdeck, site_template):
    site_template.rename(site_template.with_name("hello"))

    assert listed(jobdeck)["hello"]["origin"] == "site"
    assert jobdeck.new_job().script == "a.sh"


def test_links_and_executables_survive_the_copy_and_the_manifest_stays(jobdeck, site_template):
    (site_template / "manifest.yml").write_text(MANIFEST + "options:\n  time_limit: 2h\n")
    (site_template / "a.sh").chmod(0o555)
    (site_template / "data").symlink_to("/scratch/shared")

    job = jobdeck.new_job(template="Basic Job")

    assert sorted(os.listdir(job.directory)) == [".jobdeck", "a.sh", "data", "run.sh"]
    assert Path(job.directory, "a.sh").stat().st_mode & 0o700 == 0o700
    assert os.readlink(f"{job.directory}/data") == "/scratch/shared"
    assert (job.name, job.options.time_limit_seconds) == ("Müller run", 7200)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + MANIFEST.replace("\n", "\r\n"),
        MANIFEST.replace(": ", ":\xa0"),
        MANIFEST.replace("name", "Name").replace("run.sh", "./run.sh  # this one"),
        "---\n:name: Müller run\n:script: run.sh\n:notes: Some **notes**\n...\n",
        MANIFEST.replace("Müller run", ">\n  Müller\n  run") + "host:\nrequires: ~\noptions: null",
    ],
    ids=["windows", "no-break spaces", "by hand", "ruby", "empty values"],
)
def test_manifest_is_read_as_people_save_it(jobdeck, site_template, saved):
    (site_template / "manifest.yaml").write_bytes(saved.encode())

    read = listed(jobdeck)["Basic Job"]

    assert (read["name"], read["script"], read["problem"]) == ("Müller run", "run.sh", "")
    assert "<strong>notes</strong>" in jobdeck.browser.get("/jobs/new/?template=Basic+Job").text


@pytest.mark.parametrize(
    ("typed", "name"), [("no", "no"), ("1.10", "1.10"), ('"\\ud800\\0"', "\ufffd\ufffd")]
)
def test_name_is_always_text(jobdeck, site_template, typed, name):
    (site_template / "manifest.yml").write_text(f"name: {typed}")

    assert jobdeck.new_job(template="Basic Job").name == name


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (b"script: run.sh\nname: Step 1: relax", "line 2 is not valid YAML"),
        (b"options:\n\tcores: 2", "Indent with spaces"),
        (b'name: "\\UFFFFFFFF"', "not valid YAML"),
        (b"name: " + b"[" * 5000, "nested more than 20 levels"),
        (b"just words", "must have lines such as"),
        (b"name: [a, b]", "name must be text"),
        (b"script: gone.sh", "gone.sh, is missing"),
        (b"script: ../other/run.sh", "outside this directory"),
        (b"params:\n  size:", "“params” is not a key. Write “parameters”"),
        (b"requires: [arrays, gpus]", "“gpus” is not one of arrays"),
        (b"options:\n  memory: 4", "options.memory: Add a unit"),
        (b"options:\n  walltime: 4h", "“walltime” is not one of"),
        (MANIFEST.encode("cp1252"), "not UTF-8 text: line 1"),
        (MANIFEST.encode("utf-16"), "UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_broken_manifest_is_explained_and_hides_no_other(jobdeck, site_template, saved, message):
    (site_template / "manifest.yml").write_bytes(saved)

    gallery = jobdeck.read("/jobs/new/?template=Basic+Job")

    assert message in gallery
    assert "Python program" in gallery
    assert message in jobdeck.request("POST", "jobs", {"template": "Basic Job"}).json()["detail"]


def test_own_template_has_the_jobs_files_and_options(jobdeck):
    job = jobdeck.new_job("echo mine")
    options = {"cores": 2, "memory_bytes": 10**8, "arguments": ["--comment=a b"]}
    jobdeck.call("PATCH", f"jobs/{job.pk}", {"options": options})
    job = jobdeck.run(job)

    template_id = save_as_template(jobdeck, job, name="温度: no", notes="one\r\ntwo")
    jobdeck.call("DELETE", f"jobs/{job.pk}?files=true")

    assert listed(jobdeck)[template_id]["notes"] == "one\ntwo"
    made = jobdeck.new_job(template=template_id)
    assert (made.name, made.options) == ("温度: no", job.options)
    assert sorted(os.listdir(made.directory)) == [".jobdeck", "job.sh"]


def test_own_template_for_several_nodes_is_not_offered_on_one_machine(jobdeck):
    jobdeck.configure(LOCAL_CONFIG + OAKLEY)
    save_as_template(jobdeck, jobdeck.new_job(template="multi-node", cluster="oakley"))

    assert "Mine" in jobdeck.read("/jobs/new/?cluster=oakley")
    assert "Mine" not in jobdeck.read("/jobs/new/?cluster=local")


def test_own_template_is_edited(jobdeck):
    template_id = save_as_template(jobdeck, jobdeck.new_job())
    address = f"/jobs/templates/{template_id}"
    assert "job.sh" in jobdeck.read(f"{address}/files/")

    jobdeck.htmx.put(f"{address}/files/save/?path=job.sh", "#!/bin/bash\necho edited\n")
    jobdeck.htmx.post(f"{address}/files/rename/?path=job.sh", {"name": "bin/run.sh"})
    jobdeck.htmx.post(f"{address}/describe/", {"name": "Better", "notes": "New notes"})

    assert "New notes" in words(jobdeck.htmx.get(f"{address}/describe/"))
    job = jobdeck.new_job(template=template_id)
    assert (job.name, job.script) == ("Better", "bin/run.sh")
    assert "echo edited" in Path(job.directory, job.script).read_text()


def test_deleting_an_own_template_spares_jobs(jobdeck):
    template_id = save_as_template(jobdeck, jobdeck.new_job())
    address = f"/jobs/templates/{template_id}/delete/"
    [directory] = (jobdeck.home / "jobdeck/templates").iterdir()
    lodger = jobdeck.call("POST", "jobs", {"path": str(directory), "in_place": True})
    assert "2 files" in words(jobdeck.htmx.get(address))
    assert jobdeck.htmx.post(address).status_code == 409
    jobdeck.call("DELETE", f"jobs/{lodger['id']}")

    jobdeck.htmx.post(address)

    assert not directory.exists()
    assert template_id not in listed(jobdeck)
    assert Path(Job.objects.get().directory, "job.sh").exists()


@pytest.mark.parametrize("template_id", ["hello", "Basic Job", "local:..", "local:", "nowhere:x"])
def test_only_own_templates_can_be_changed(jobdeck, site_template, template_id):
    save_as_template(jobdeck, jobdeck.new_job())

    for route in ("delete/", "describe/", "files/delete/?path=run.sh"):
        assert jobdeck.htmx.post(f"/jobs/templates/{template_id}/{route}").status_code in (404, 422)

    assert (site_template / "run.sh").exists()
