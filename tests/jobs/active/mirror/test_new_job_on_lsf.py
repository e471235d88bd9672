"""With LSB_QUERY_PORT, bjobs may not yet know a job that bsub has just accepted.

The programs here are written from IBM's manuals.
"""

PROGRAMS = {
    "bsub": 'echo "Job <45> is submitted to default queue <normal>."',
    "bjobs": """
        [[ $* == *45 ]] && echo "Job <45> is not found" >&2 || echo "No job found" >&2
        exit 255
    """,
    "bhist": 'echo "No matching job found" >&2; exit 255',
}


def test_job_that_bjobs_does_not_know_yet_has_not_ended(jobdeck, tmp_path, later):
    for name, text in PROGRAMS.items():
        (tmp_path / name).write_text(f"#!/bin/bash\n{text}\n")
        (tmp_path / name).chmod(0o755)
    jobdeck.configure(f'[clusters.oakley]\nscheduler = "lsf"\nbin = "{tmp_path}"')
    job = jobdeck.submit(jobdeck.new_job("true"))

    for seconds, state in ((0, "queued"), (15, "queued"), (60, "ended")):
        later(seconds=seconds)
        jobdeck.poll()
        assert jobdeck.show(job)["state"] == state
