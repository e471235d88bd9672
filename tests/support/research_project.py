"""A git project with job scripts in a subfolder, a manifest and a virtualenv."""

from tests.support.git_projects import GitProject

MANIFEST = """name: Training
script: slurm/train.sbatch
options: {time_limit: 5m}
parameters:
  rate: {type: number, label: Learning rate, default: 1}
  net: {choices: [small, big]}
  table: {type: file, optional: yes}
"""
TRAIN = r"""#!/bin/bash
#SBATCH --output=logs/%A_%a.out
[ "$rate" = 13 ] && exit 3
mkdir -p "$results"
echo "$rate $net $(cat "${table:-/dev/null}")" >"$results/answer"
echo "{\"loss\": $rate, \"size\": ${#net}}"
"""
FILES = {
    ".gitignore": ".env\nenv/\n",
    "logs/.gitignore": "*\n!.gitignore\n",
    "manifest.yml": MANIFEST,
    "results/paper.txt": "tracked",
    "setup.sh": "#!/bin/sh\n",
    "slurm/prep.sbatch": "#!/bin/bash\n#SBATCH --output=logs/prep.out\npwd\n",
    "slurm/train.sbatch": TRAIN,
}
UNTRACKED = {".env": "KEY=1", "env/pyvenv.cfg": "home = /usr", "env/bin/activate.sh": "# 10 bytes"}


def research_project(path):
    project = GitProject(path, FILES)
    project.write(UNTRACKED)
    return project
