"""The software that a script names is found wherever it stands."""

import pytest

from scheduler.checks.analysis.named_software import find_software


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("module purge\nmodule -q load gcc/13 \\\n openmpi", "module gcc/13, module openmpi"),
        ("if true; then ml cuda -old; fi; module swap a b", "module cuda, module b"),
        ("module load $modules python/$other", "module R, module tools, module python/$other"),
        ("# module load old\necho module load it\nmodule list", ""),
        ("source ~/x/conda.sh && conda activate ml", "conda ml"),
        ("source activate old; srun micromamba run -p /e python", "conda old, conda /e"),
        ('. "$HOME/my env/bin/activate"', "virtualenv $HOME/my env"),
        ("srun .venv/bin/python3 a.py; /usr/bin/python3 b.py", "virtualenv .venv"),
        ("srun apptainer exec --nv -B /a:/b torch.sif python", "container torch.sif"),
        ("singularity run $IMAGE; srun --container-image=a:1 x", "container $IMAGE, container a:1"),
        ("spack env activate -p sim; spack load fftw@3", "spack sim, spack fftw@3"),
    ],
)
def test_software_is_listed_in_order(script, expected):
    found = find_software(f"#!/bin/bash\n{script}\n", {"modules": "R tools"})

    assert ", ".join(f"{each.kind} {each.name}" for each in found) == expected
