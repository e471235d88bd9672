"""The name that a script gives its job, in each scheduler's words."""

import pytest

from scheduler.adapters import ADAPTERS
from scheduler.model.requests import Submission

SCRIPTS = {
    "local": "#!/bin/bash\n#SBATCH -J sampleA\n",
    "slurm": "#!/bin/bash\n#SBATCH --job-name=other\n#SBATCH -J sampleA\n",
    "gridengine": "#!/bin/bash\n#$ -N sampleA\n",
    "htcondor": "executable = /bin/true\nbatch_name = sampleA\nqueue\n",
    "torque": "#!/bin/bash\n#PBS -N sampleA\n",
    "moab": "#!/bin/bash\n#PBS -N sampleA\n",
    "pbspro": "#!/bin/bash\n#PBS -N sampleA\n",
    "lsf": '#!/bin/bash\n#BSUB -J "sampleA[1-9]%2"\n',
    "loadleveler": "#!/bin/bash\n# @ job_name = sampleA\n# @ queue\n",
}


@pytest.mark.parametrize("scheduler", ADAPTERS)
def test_own_name_is_read_from_the_script(scheduler):
    def name_in(text):
        submission = Submission(name="folder", directory="/d", script="job", script_text=text)
        return ADAPTERS[scheduler].own_name(submission)

    assert (name_in(SCRIPTS[scheduler]), name_in("#!/bin/bash\ntrue\n")) == ("sampleA", "")
