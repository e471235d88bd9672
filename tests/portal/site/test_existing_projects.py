"""A project's sweep and an array of its own run where they are, over SSH on real schedulers."""

import pytest

from jobs.composer.models import Job
from tests.support.portals.site import site_cluster

PRINT = 'echo "{\\"seen\\": %s}"\n'
SWEPT = '#!/bin/bash\nmkdir -p "$results" && touch "$results/made"\n' + PRINT % "$rate"
SUBMIT_FILE = "executable = jobs/%s\noutput = $(Cluster).$(Process).out\ngetenv = PATH\n%s\n"
# For each scheduler: the sweep's script, the array's script, and the files that differ.
PROJECTS = {
    "slurm": (
        "sweep.sh",
        "array.sh",
        {"array.sh": "#!/bin/bash\n#SBATCH -a 1,2\n" + PRINT % "$SLURM_ARRAY_TASK_ID"},
    ),
    "gridengine": (
        "sweep.sh",
        "array.sh",
        {"array.sh": "#!/bin/bash\n#$ -t 1-2\n" + PRINT % "$SGE_TASK_ID"},
    ),
    "htcondor": (
        "sweep.sub",
        "array.sub",
        {
            "sweep.sub": SUBMIT_FILE % ("sweep.sh", "queue"),
            "array.sub": SUBMIT_FILE % ("array.sh", "arguments = $(Process)\nqueue 2"),
            "array.sh": "#!/bin/bash\n" + PRINT % "$1",
        },
    ),
}


@pytest.mark.parametrize(
    "scheduler",
    ["htcondor", *(pytest.param(x, marks=pytest.mark.long) for x in ("slurm", "gridengine"))],
)
def test_sweep_and_own_array_give_their_results(jobdeck_site, request, scheduler):
    jobdeck_site.configure(site_cluster(jobdeck_site.sshd, request.getfixturevalue(scheduler)))
    ada, top = jobdeck_site.member("ada"), f"project-{scheduler}"
    sweep_script, array_script, files = PROJECTS[scheduler]
    files = {f"jobs/{name}": text for name, text in (files | {"sweep.sh": SWEPT}).items()}
    files["manifest.yml"] = f"script: jobs/{sweep_script}\nparameters: {{rate: {{type: number}}}}"
    holder = ada.new_job()
    for name, text in files.items():
        ada.call("PUT", f"jobs/{holder.pk}/files/{top}/{name}", text.encode())

    def submit(**details):
        source = {"path": f"{holder.directory}/{top}", "in_place": True}
        return ada.submit(Job.objects.get(pk=ada.call("POST", "jobs", source | details)["id"]))

    def tasks_of(job):
        ada.wait_for_state(job, "completed")
        return ada.call("GET", f"jobs/{job.pk}/tasks?sort=-seen")["items"]

    sweep, array = (
        submit(values={"rate": "0.01 to 0.1 times 10"}),
        submit(script=f"jobs/{array_script}"),
    )

    swept, own = tasks_of(sweep), tasks_of(array)
    assert [(each["number"], each["result"]["seen"]) for each in swept] == [(2, 0.1), (1, 0.01)]
    assert (
        ada.request("GET", f"jobs/{sweep.pk}/files/{swept[0]['results_folder']}/made").status_code
        == 200
    )
    assert len(own) == 2
    assert all(each["result"] == {"seen": each["number"]} for each in own)
    for name, text in files.items():
        assert ada.request("GET", f"jobs/{sweep.pk}/files/{name}").getvalue() == text.encode()
