"""Manifest keys that have another purpose are ignored, and mistakes in Jobdeck's are not."""

import pytest
import yaml

from tests.jobs.composer.ondemand.job_composer import JobComposer, notes_in, run_import

PLAIN = "#!/bin/bash\nsize=3\necho $size ${mode:-fast} # not $steps\n"
USES_STEPS = '#!/bin/bash\nsimulate "${steps}"\n'
OTHER_PURPOSES = [
    "parameters: [size, mode]",
    "parameters: see the wiki",
    "parameters: {size: 3, mode: fast, SLURM_NTASKS: 4}",
    "parameters: {size: {type: int, default: 3}}",
    "parameters: {size: {default: 3, units: nm}}",
    "parameters:\n- name: size\n  value: 3",
    "params: {size: 3}",
    "params: [--fast]",
    "category: {field: chemistry, level: 2}",
    "category: [{id: 4}]",
    "options: -O2",
    "options: {solver: cg, verbose: true, nodes: 2}",
    "option: {solver: cg}",
    "requires: [gcc, openmpi]",
    "requires: {module: gaussian}",
    "notes: [one, two]",
]
MISTAKES = [
    ("parameters: {size: {defualt: 5}}", PLAIN, "“defualt” is not one of"),
    ("parameters: {size: {type: numbr}}", PLAIN, "“numbr” is not one of"),
    ("parameters: {Size: {type: number}}", PLAIN, "“Size” cannot be a name"),
    ("parameters: {size: {type: number}, mode: fast}", PLAIN, "parameters.mode must have"),
    ("parameters:\n  size:\n  type: number", PLAIN, "parameters.type must have"),
    ("params: {size: {type: number}}", PLAIN, "Write “parameters”"),
    ("parameters: {steps: 5}", USES_STEPS, "parameters.steps must have"),
    ("parameters: {steps: {type: int}}", USES_STEPS, "“int” is not one of"),
    ("parameters:\n- name: steps\n  type: number", USES_STEPS, "must have indented names"),
    ("params: [steps]", USES_STEPS, "Write “parameters”"),
    ("options: {cores: 2, memroy: 4G}", PLAIN, "“memroy” is not one of"),
    ("option: {cores: 2}", PLAIN, "Write “options”"),
    ("requires: array", PLAIN, "“array” is not one of"),
    ("start_in: bin", PLAIN, "“bin” is not one of job, script"),
    ("start_in: script\nparameters: {size: }", PLAIN, "must be “job”"),
]


@pytest.fixture
def write(jobdeck, settings):
    settings.SITE_TEMPLATES_DIR = jobdeck.root / "site"

    def write(name, manifest, script):
        directory = settings.SITE_TEMPLATES_DIR / name
        directory.mkdir(parents=True)
        (directory / "manifest.yml").write_text(manifest)
        (directory / "job.sh").write_text(script)

    return write


def test_key_with_another_purpose_is_ignored_and_named(jobdeck, write):
    for number, manifest in enumerate(OTHER_PURPOSES):
        write(f"t{number}", f"name: Theirs\n{manifest}", PLAIN)

    for number, manifest in enumerate(OTHER_PURPOSES):
        job = jobdeck.new_job(template=f"t{number}")
        assert (job.name, job.option_values, hasattr(job, "form")) == ("Theirs", {}, False)
        gallery = jobdeck.read(f"/jobs/new/?template=t{number}")
        assert f"The key “{manifest.partition(':')[0]}” is ignored" in gallery
        assert "Broken" not in gallery


def test_mistake_in_one_of_jobdecks_keys_makes_no_job(jobdeck, write):
    for number, (manifest, script, message) in enumerate(MISTAKES):
        write(f"t{number}", manifest, script)
        refusal = jobdeck.request("POST", "jobs", {"template": f"t{number}"})
        assert message in refusal.json().get("detail", ""), manifest


def test_imported_template_works_and_keeps_its_keys_when_it_is_renamed(jobdeck):
    manifest = {"params": {"size": {"default": "3"}}, "category": {"field": "chemistry"}}
    JobComposer(jobdeck.home).template("mine", yaml.dump(manifest))
    assert "The key “params” is ignored" in notes_in(run_import(jobdeck, "local"))["mine"]
    address = "/jobs/templates/local:mine-ondemand/describe/"

    assert jobdeck.htmx.get(address).status_code == 200
    jobdeck.htmx.post(address, {"name": "Better", "category": ""})

    assert jobdeck.new_job(template="local:mine-ondemand").name == "Better"
    written = (jobdeck.home / "jobdeck/templates/mine-ondemand/manifest.yml").read_text()
    assert yaml.safe_load(written) == manifest | {"name": "Better"}
