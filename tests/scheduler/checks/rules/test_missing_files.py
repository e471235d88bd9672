"""The programs and inputs that a script needs, looked for in a real directory."""

import pytest

from scheduler.adapters import ADAPTERS
from scheduler.checks.analysis import shell_parser
from scheduler.checks.rules import missing_files
from scheduler.model.requests import Submission
from scheduler.transports.local import LocalTransport


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    root = tmp_path_factory.mktemp("job")
    (root / "sub").mkdir()
    for name in ("plain", "in.dat", "env.sh", "sub/deep.dat"):
        (root / name).write_text("true\n")
    for name, text in (("solve", "#!/bin/sh\n"), ("dos.sh", "#!/bin/sh\r\n")):
        (root / name).write_text(text)
        (root / name).chmod(0o755)
    return root


@pytest.fixture(scope="module")
def check(directory):
    transport = LocalTransport()

    def messages(body):
        text = body if body.startswith("#!") else f"#!/bin/bash\n{body}\n"
        job = Submission(name="", directory=str(directory), script="job.sh", script_text=text)
        reading = ADAPTERS["slurm"].read_script(text)
        needs = missing_files.required_by_script(job, reading, shell_parser.parse(text), "ada")
        found = missing_files.check_files(
            needs, text.split("\n"), job.directory, transport.run, None
        )
        return [each.message for each in found]

    return messages


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ("./gone", "no program gone."),
        ("./plain", "./plain is not executable."),
        ("./dos.sh", "Windows line ends"),
        ("solve in.dat", "Write ./solve"),
        ("gaussain input", "Unless the compute nodes have it"),
        ("./solve < gone.dat > out", "no file gone.dat."),
        ("cd sub && ../solve < in.dat", "no file sub/in.dat."),
        ("./solve < gone.dat | sort > out", "no file gone.dat."),
        ("cat gone.dat | ./solve", "no file gone.dat."),
        ("module load python\npython3 -u gone.py", "no file gone.py."),
        ("./solve\nbash -x gone.py", "no file gone.py."),
        ('cd "$SLURM_SUBMIT_DIR/sub" || exit\ncat deep.dat in.dat', "no file sub/in.dat."),
        ("cd gone\n./solve", "no directory gone."),
        ("(cd sub; cat deep.dat)\ncat deep.dat", "no file deep.dat."),
        ('export NAME=gone\n./solve < "${NAME}.dat"', "no file gone.dat."),
        ("time srun -n 4 --cpus-per-task=$N ./gone", "no program gone."),
        ("module load mpi\nA=1 mpirun -np $N ./plain", "not executable"),
        ("for n in 1 2; do ./gone $n; done", "no program gone."),
        ("source gone/bin/activate", "no file gone/bin/activate."),
        ("#!/bin/bsah\ntrue", "no program /bin/bsah."),
        ("#!/usr/bin/env pyhton\nimport os", "no program “pyhton”"),
    ],
)
def test_what_is_missing_is_named(check, script, message):
    [found] = check(script)

    assert message in found


@pytest.mark.parametrize(
    "script",
    [
        "module load gaussian\ng16 < in.dat",
        "conda activate chem\npsi4",
        "export PATH=$PATH:/opt/x\nmytool",
        "source env.sh\nmytool\n./gone",
        "work() { cd sub; }\nwork\ncat deep.dat",
        "gcc -o made made.c || true\n./made",
        "tar xf in.dat\nbash unpacked.py",
        "./solve\n./solve < result.dat",
        "echo 1 > made.dat\n./solve < made.dat",
        "echo 1 > $SLURM_JOB_ID.dat\nfor n in 1 2; do echo > $n.in; done\n./solve < 1.in",
        "echo 1 > made.dat && ./solve < made.dat",
        "cat > made.py <<END\nnonsense\nEND\nbash made.py",
        "mkdir -p out/a\ncd out\ncd a",
        "chmod +x plain\n./plain",
        "cd $SCRATCH\n./gone",
        "if [ -x gone ]; then ./gone; fi",
        "[ -x gone ] && ./gone",
        "command -v mytool >/dev/null && mytool",
        "if true; then cd sub; fi\ncat deep.dat",
        "F=gone\nif true; then F=in.dat; fi\ncat $F",
        "./solve < in_$SLURM_ARRAY_TASK_ID.dat\ncat *.dat",
        "srun solve",
        "srun --odd value ./solve",
        "bash -c 'gone'\nbash < /dev/null",
        "exit 0\nsome notes",
        "#SBATCH --chdir=/\n./gone",
        "#!/bin/sh\nif then ((( \n./gone",
        "true && " * 3000 + "true",
        "echo " + "$(" * 3000 + ")" * 3000,
    ],
    ids=lambda script: script[:40],
)
def test_what_may_be_there_raises_no_alarm(check, script):
    assert check(script) == []


def test_nothing_of_the_script_is_run(check, directory):
    check("'$(touch ran)'\n./solve < '`touch ran`'\necho $(touch ran)\n'a[$(touch ran)]'")

    assert not (directory / "ran").exists()
