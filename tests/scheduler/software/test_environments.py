import os

from scheduler.software.environments import (
    MAX_DIRECTORIES,
    MAX_SUBDIRECTORIES,
    Environment,
    Kind,
    find_environments,
)


def make(kind, path, *programs):
    (path / "bin").mkdir(parents=True)
    if kind == Kind.CONDA:
        (path / "conda-meta").mkdir()
    else:
        (path / "pyvenv.cfg").touch()
    for name in programs:
        (path / "bin" / name).touch(0o755)
    (path / "bin/activate").touch(0o644)
    return Environment(kind, str(path), frozenset(programs))


def test_environments_are_found_in_all_the_usual_places(run, home, tmp_path):
    expected = {
        make(Kind.CONDA, home / "miniforge3", "conda"),
        make(Kind.CONDA, home / "miniforge3/envs/ml", "python", "jupyter-lab"),
        make(Kind.CONDA, home / ".conda/envs/r"),
        make(Kind.CONDA, tmp_path / "project/shared"),
        make(Kind.VIRTUALENV, home / ".virtualenvs/old"),
        make(Kind.VIRTUALENV, home / "work/Müller's run */.venv", "marimo"),
        make(Kind.VIRTUALENV, home / "a/b/c/env"),
        make(Kind.VIRTUALENV, tmp_path / "jobs/environments/jupyter"),
        Environment(Kind.APPTAINER, str(home / "work/torch.sif")),
    }
    (home / "work/torch.sif").touch()
    listed = [home / "miniforge3/envs/ml", home / "removed", tmp_path / "project/shared"]
    (home / ".conda/environments.txt").write_text("\n".join(map(str, listed)))
    make(Kind.VIRTUALENV, home / "a/b/c/d/too-deep")
    make(Kind.VIRTUALENV, home / os.fsdecode(b"caf\xe9"))
    (home / "work/loop").symlink_to(home)
    (home / ".bash_profile").write_text("echo Welcome; PATH=$PATH:~/miniforge3/bin")

    found = find_environments(run, [str(tmp_path / "jobs/environments")])

    assert sorted(found.environments, key=str) == sorted(expected, key=str)
    assert found.is_complete
    assert {"conda", "bash"} <= found.programs_on_path
    assert not {"activate", "jupyter-lab"} & found.programs_on_path


def test_huge_home_gives_what_is_near_the_top(run, home):
    near = make(Kind.VIRTUALENV, home / "zeolites/env")
    for group in range(MAX_DIRECTORIES // MAX_SUBDIRECTORIES + 1):
        for number in range(MAX_SUBDIRECTORIES):
            (home / f"data/{group}/{number}").mkdir(parents=True)

    found = find_environments(run)

    assert (found.environments, found.is_complete) == ((near,), False)


def test_place_that_never_answers_hides_no_other(run, home):
    expected = (make(Kind.CONDA, home / ".conda/envs/ml"), make(Kind.VIRTUALENV, home / "env"))
    os.mkfifo(home / ".conda/environments.txt")

    found = find_environments(run, seconds=3)

    assert (found.environments, found.is_complete) == (expected, False)
