"""An Open OnDemand site's folder of templates, used as it is."""

from pathlib import Path

FOLDER = {
    "default/manifest.yml": "---\nname: (default) Plain job\nhost: oakley\n"
    "notes: |\n  A <b>basic</b> job\nscript: main_job.sh\n",
    "default/main_job.sh": "",
    "default/manifest.yml~": "name: [",
    "Ruby's own/manifest.yml": "--- !ruby/hash:ActiveSupport::HashWithIndifferentAccess\n"
    "name: !binary |-\n  QmVuesOobmU=\nhost: retired\nnotes: ''\nscript: \n",
    "Ruby's own/a.sh": "",
    "Ruby's own/z.pbs": "",
    "numbers/manifest.yml": "name: 2024\nscript: run/job.sh\n",
    "numbers/run/job.sh": "",
    "capitals/manifest.yml": "---\n",
    "capitals/JOB.PBS": "",
    "other_keys/manifest.yml": "name: Other keys\nicon: fa://cog\ncategory: Chemistry\n",
    "other_keys/job.sh": "",
    "other_keys/OLD.PBS": "",
    "not_ondemands/job.slurm": "",
    "not_ondemands/notes.txt": "",
    "with_helper/manifest.yml": "name: With a helper\n",
    "with_helper/helper.slurm": "",
    "with_helper/run.sh": "",
    "bare/job.sh": "",
    "README.md": "",
}


def test_each_template_makes_a_job_with_its_name_and_script(jobdeck, settings):
    settings.SITE_TEMPLATES_DIR = jobdeck.root / "templates"
    for name, text in FOLDER.items():
        (settings.SITE_TEMPLATES_DIR / name).parent.mkdir(parents=True, exist_ok=True)
        (settings.SITE_TEMPLATES_DIR / name).write_text(text or "#!/bin/bash\n")
    absent = 'scheduler = "slurm"\nbin = "/nowhere"\n'
    jobdeck.configure(f"[clusters.ruby]\n{absent}[clusters.oakley]\n{absent}")

    folders = {name.partition("/")[0] for name in FOLDER if "/" in name}
    jobs = {name: jobdeck.new_job(template=name) for name in folders}

    assert {name: (job.name, job.script) for name, job in jobs.items()} == {
        "default": ("(default) Plain job", "main_job.sh"),
        "Ruby's own": ("Benzène", "z.pbs"),
        "numbers": ("2024", "run/job.sh"),
        "capitals": ("capitals", "JOB.PBS"),
        "other_keys": ("Other keys", "OLD.PBS"),
        "not_ondemands": ("not_ondemands", "job.slurm"),
        "with_helper": ("With a helper", "run.sh"),
        "bare": ("bare", "job.sh"),
    }
    gallery = jobdeck.read("/jobs/new/?template=with_helper")
    assert "run.sh is submitted rather than helper.slurm" in gallery
    assert jobs["default"].cluster == "oakley"
    for job in jobs.values():
        assert Path(job.directory, job.script).exists()
        assert not Path(job.directory, "manifest.yml").exists()
