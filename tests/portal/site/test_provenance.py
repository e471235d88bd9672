"""A site records and restores code through the user's own SSH login."""

from pathlib import Path

from jobs.composer.models import Job

COMMIT = """git init -q; echo RATE=1 >model.sh; git add .
git -c user.name=Ada -c user.email=ada@example.org commit -qm First"""


def test_code_is_restored_over_ssh_and_compared_only_by_its_owner(jobdeck_site):
    ada, ben = jobdeck_site.member("ada"), jobdeck_site.member("ben")
    job = ada.run(ada.new_job(f"[ -d .git ] || {{ {COMMIT}; }}\n. ./model.sh; echo $RATE >out.txt"))
    ada.call("PUT", f"jobs/{job.pk}/files/model.sh", b"RATE=2\n")
    ada.run(job)
    ada.call("PUT", f"jobs/{job.pk}/files/model.sh", b"RATE=3\n")

    answer = ada.call("POST", f"jobs/{job.pk}/runs/2/again")
    restored = ada.wait_for_state(Job.objects.get(pk=answer["job"]["id"]), "completed")

    assert Path(restored.directory, "out.txt").read_text() == "2\n"
    assert Path(restored.directory).owner() == "ada"
    produced = ada.call("GET", f"jobs/{restored.pk}/runs/1/files")["items"]
    assert "out.txt" in [each["path"] for each in produced]
    # The first run had no repository yet.
    compared = ada.call("GET", f"jobs/{job.pk}/runs/1/comparison?run=2")
    assert "+RATE=2\n" in {x["path"]: x["diff"] for x in compared["files"]}["model.sh"]
    own = ben.submit(ben.new_job("true"))
    query = f"?job={job.pk}&run=2"
    assert ben.request("GET", f"jobs/{own.pk}/runs/1/comparison{query}").status_code == 404
    assert ben.browser.get(f"/jobs/{own.pk}/runs/1/compare/{query}").status_code == 404
