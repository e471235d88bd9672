"""The built-in templates, a site's, and a user's own."""

import os
from pathlib import Path

import pytest

from jobs.composer.models import Job
from tests.support.deck import page_of, words
from tests.support.portal import LOCAL_CONFIG

OAKLEY = '[clusters.oakley]\nscheduler = "slurm"\nbin = "/nowhere"'
MANIFEST = "name: Müller run\nscript: run.sh\nnotes: |\n  Some **notes**\n"


@pytest.fixture
def site_template(deck, settings):
    settings.SITE_TEMPLATES_DIR = deck.root / "site"
    directory = settings.SITE_TEMPLATES_DIR / "Basic Job"
    directory.mkdir(parents=True)
    for name in ("run.sh", "a.sh"):
        (directory / name).write_text("#!/bin/bash\n")
    return directory


def listed(deck, query=""):
    return {each["id"]: each for each in deck.call("GET", f"templates{query}")["items"]}


def save_as_template(deck, job, name="Mine", notes=""):
    deck.htmx.post(page_of(job, "save-as-template/"), {"name": name, "notes": notes})
    return next(each for each in listed(deck).values() if each["name"] == name)["id"]


def test_built_in_templates_run_on_this_machine(deck):
    offered = listed(deck, "?cluster=local")
    with_forms = [name for name in offered if offered[name]["parameters"]]
    assert list(offered) == ["hello", "workload", "array", "python", *with_forms]
    assert with_forms == ["rates", "your-python"]  # the browser's tests run these
    jobs = {name: deck.new_job(template=name) for name in offered if name not in with_forms}
    script = Path(jobs["workload"].directory, "job.sh")
    script.write_text(script.read_text().replace("--seconds 30", "--seconds 1"))
    deck.call("PATCH", f"jobs/{jobs['workload'].pk}", {"options": {"cores": 2}})

    for job in jobs.values():
        assert "Line " not in deck.read(page_of(job, "script/"))
        deck.submit(job)

    def result(name, pattern):
        assert deck.wait_for_state(jobs[name], "completed", "failed").state == "completed"
        return next(Path(jobs[name].directory).glob(pattern)).read_text()

    assert result("hello", "output-*").endswith("Step 5 of 5\nDone.\n")
    assert "Holding 200 MiB and working on 2 core(s)." in result("workload", "output-*")
    assert result("array", "result-6.txt") == "50000005000000\n"
    assert "\n2000000,3.1" in result("python", "estimates.csv")


def test_gallery_offers_what_suits_the_cluster(deck, site_template):
    deck.configure(LOCAL_CONFIG + OAKLEY)
    (site_template / "manifest.yml").write_text("host: oakley")

    here, there = (deck.read(f"/jobs/new/?cluster={each}") for each in ("local", "oakley"))

    for name in ("Several nodes", "Basic Job"):
        assert (name in here, name in there) == (False, True)
    assert "2 more are for other clusters" in here
    assert deck.new_job(template="Basic Job").cluster == "oakley"
    refusal = deck.request("POST", "jobs", {"template": "multi-node", "cluster": "local"})
    assert "requires multi-node" in refusal.json()["detail"]


def test_template_for_a_cluster_elsewhere_is_offered_here(deck, site_template):
    (site_template / "manifest.yml").write_text("---\nname: From afar\nhost: owens\nicon: x\n")

    assert deck.new_job(template="Basic Job").cluster == "local"


def test_template_needs_no_manifest(deck, site_template):
    assert listed(deck)["Basic Job"]["script"] == "a.sh"
    (site_template / "z.pbs").touch()
    assert listed(deck)["Basic Job"] == {
        "id": "Basic Job",
        "origin": "site",
        "name": "Basic Job",
        "notes": "",
        "script": "z.pbs",
        "categories": [],
        "parameters": [],
        "problem": "",
        "remarks": ["No script is named, so z.pbs is submitted rather than a.sh, run.sh."],
    }


def test_sites_template_hides_a_built_in_one(deck, site_template):
    site_template.rename(site_template.with_name("hello"))

    assert listed(deck)["hello"]["origin"] == "site"
    assert deck.new_job().script == "a.sh"


def test_links_and_executables_survive_the_copy_and_the_manifest_stays(deck, site_template):
    (site_template / "manifest.yml").write_text(MANIFEST + "options:\n  time_limit: 2h\n")
    (site_template / "a.sh").chmod(0o555)
    (site_template / "data").symlink_to("/scratch/shared")

    job = deck.new_job(template="Basic Job")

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
def test_manifest_is_read_as_people_save_it(deck, site_template, saved):
    (site_template / "manifest.yaml").write_bytes(saved.encode())

    read = listed(deck)["Basic Job"]

    assert (read["name"], read["script"], read["problem"]) == ("Müller run", "run.sh", "")
    assert "<strong>notes</strong>" in deck.browser.get("/jobs/new/?template=Basic+Job").text


@pytest.mark.parametrize(
    ("typed", "name"), [("no", "no"), ("1.10", "1.10"), ('"\\ud800\\0"', "\ufffd\ufffd")]
)
def test_name_is_always_text(deck, site_template, typed, name):
    (site_template / "manifest.yml").write_text(f"name: {typed}")

    assert deck.new_job(template="Basic Job").name == name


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
def test_broken_manifest_is_explained_and_hides_no_other(deck, site_template, saved, message):
    (site_template / "manifest.yml").write_bytes(saved)

    gallery = deck.read("/jobs/new/?template=Basic+Job")

    assert message in gallery
    assert "Python program" in gallery
    assert message in deck.request("POST", "jobs", {"template": "Basic Job"}).json()["detail"]


def test_own_template_has_the_jobs_files_and_options(deck):
    job = deck.new_job("echo mine")
    options = {"cores": 2, "memory_bytes": 10**8, "arguments": ["--comment=a b"]}
    deck.call("PATCH", f"jobs/{job.pk}", {"options": options})
    job = deck.run(job)

    template_id = save_as_template(deck, job, name="温度: no", notes="one\r\ntwo")
    deck.call("DELETE", f"jobs/{job.pk}?files=true")

    assert listed(deck)[template_id]["notes"] == "one\ntwo"
    made = deck.new_job(template=template_id)
    assert (made.name, made.options) == ("温度: no", job.options)
    assert sorted(os.listdir(made.directory)) == [".jobdeck", "job.sh"]


def test_own_template_for_several_nodes_is_not_offered_on_one_machine(deck):
    deck.configure(LOCAL_CONFIG + OAKLEY)
    save_as_template(deck, deck.new_job(template="multi-node", cluster="oakley"))

    assert "Mine" in deck.read("/jobs/new/?cluster=oakley")
    assert "Mine" not in deck.read("/jobs/new/?cluster=local")


def test_own_template_is_edited(deck):
    template_id = save_as_template(deck, deck.new_job())
    address = f"/jobs/templates/{template_id}"
    assert "job.sh" in deck.read(f"{address}/files/")

    deck.htmx.put(f"{address}/files/save/?path=job.sh", "#!/bin/bash\necho edited\n")
    deck.htmx.post(f"{address}/files/rename/?path=job.sh", {"name": "bin/run.sh"})
    deck.htmx.post(f"{address}/describe/", {"name": "Better", "notes": "New notes"})

    assert "New notes" in words(deck.htmx.get(f"{address}/describe/"))
    job = deck.new_job(template=template_id)
    assert (job.name, job.script) == ("Better", "bin/run.sh")
    assert "echo edited" in Path(job.directory, job.script).read_text()


def test_deleting_an_own_template_spares_jobs(deck):
    template_id = save_as_template(deck, deck.new_job())
    address = f"/jobs/templates/{template_id}/delete/"
    [directory] = (deck.home / "jobdeck/templates").iterdir()
    lodger = deck.call("POST", "jobs", {"path": str(directory), "in_place": True})
    assert "2 files" in words(deck.htmx.get(address))
    assert deck.htmx.post(address).status_code == 409
    deck.call("DELETE", f"jobs/{lodger['id']}")

    deck.htmx.post(address)

    assert not directory.exists()
    assert template_id not in listed(deck)
    assert Path(Job.objects.get().directory, "job.sh").exists()


@pytest.mark.parametrize("template_id", ["hello", "Basic Job", "local:..", "local:", "nowhere:x"])
def test_only_own_templates_can_be_changed(deck, site_template, template_id):
    save_as_template(deck, deck.new_job())

    for route in ("delete/", "describe/", "files/delete/?path=run.sh"):
        assert deck.htmx.post(f"/jobs/templates/{template_id}/{route}").status_code in (404, 422)

    assert (site_template / "run.sh").exists()
