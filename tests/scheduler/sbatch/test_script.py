import subprocess

import pytest

from scheduler.model.requests import Directive
from scheduler.sbatch.script import read_script, settings

READINGS = [
    ("#SBATCH -Jx --comment=y # -p debug", {"job-name": "x", "comment": "y"}),
    ("#SBATCH-J x", {"job-name": "x"}),
    ("#SBATCH -J a#b", {"job-name": "a"}),
    ('#SBATCH -J "a#b c"d', {"job-name": "a#b cd"}),
    (r"#SBATCH -J a\#b", {"job-name": "a#b"}),
    (r'#SBATCH -J "a\"b"', {"job-name": 'a"b'}),
    (r"#SBATCH -J 'a\b'", {"job-name": "ab"}),
    ("#SBATCH -J\n#SBATCH next", {"job-name": "next"}),
    ("#SBATCH --part debug --job=x", {"partition": "debug", "job-name": "x"}),
    ("#SBATCH -HJx", {"hold": "", "job-name": "x"}),
    ("#SBATCH --tasks-per-node=2", {"ntasks-per-node": "2"}),
    ("#SBATCH -J a\n#SBATCH -J b", {"job-name": "b"}),
    ("  # note\n\n \t\n#SBATCH -J x", {"job-name": "x"}),
    (" #SBATCH -J x", {}),
    ("# SBATCH -J x\n##SBATCH -J x\n#sbatch -J x", {}),
    ("true\n#SBATCH -J x", {}),
]
MISTAKES = [
    ("#SBATCH -J my job", "“job” is not an option"),
    (r"#SBATCH -J a\ b", "“b” is not an option"),
    ('#SBATCH -J "abc', "never closed"),
    ('#SBATCH -J "" -t 5', "needs a value"),
    ("#SBATCH --ti=5", "--time or --time-min"),
    ("#SBATCH --nice 5", "“5” is not an option"),
    ("#SBATCH --hold=1", "takes no value"),
    ("#SBATCH -Z", "no option -Z"),
    ("#SBATCH --tiem=5", "no option --tiem"),
    ("#SBATCH –time=5", "long dash"),
    ("#SBATCH\xa0-t 5", "no-break space"),
    ("#SBATCH -J “my job”", "curly quote"),
]


def script(header):
    return f"#!/bin/bash\n{header}\ntrue\n"


def warnings(text):
    return {warning.line: warning.message for warning in read_script(text).warnings}


def dry_run(slurm, header):
    return subprocess.run(
        ["sbatch", "--verbose", "--test-only"],
        input=script(header),
        capture_output=True,
        encoding="utf-8",
        **slurm.process_settings("ada"),
    )


@pytest.mark.parametrize(("header", "expected"), READINGS)
def test_directives_are_split_into_options(header, expected):
    assert settings(script(header), []) == expected


@pytest.mark.parametrize(("header", "expected"), READINGS)
def test_real_sbatch_reads_the_same(slurm, header, expected):
    table = dry_run(slurm, header).stderr.split("-------------------- --------------------")[1]
    rows = [line.removeprefix("sbatch: ").partition(": ") for line in table.splitlines()]
    seen = {name.strip(): value for name, _, value in rows if value}
    del seen["verbose"], seen["test-only"]
    assert seen == {name: value or "set" for name, value in expected.items()}


@pytest.mark.parametrize(("header", "message"), MISTAKES)
def test_mistake_is_explained_with_its_line(header, message):
    with pytest.raises(ValueError, match=f"Line 2 .*{message}"):
        settings(script(header), [])


@pytest.mark.parametrize(("header", "message"), MISTAKES)
def test_real_sbatch_refuses_the_same(slurm, header, message):
    assert dry_run(slurm, header).returncode != 0


def test_command_line_overrides_the_script_in_any_spelling():
    text = script("#SBATCH -t 5 --mem-per-cpu=1G -p debug")
    expected = {"time": "9", "mem": "2G", "partition": "debug"}
    assert settings(text, ["--time", "9", "--mem=2G"]) == expected


def test_stray_argument_is_refused():
    with pytest.raises(ValueError, match=r"^“oops” is not an option"):
        settings(script(""), ["oops"])


def test_directives_name_the_field_that_overrides_them():
    text = script("#SBATCH -t 1\n#SBATCH -t 5 --gres=gpu:2\n#SBATCH --mem-per-cpu=1G --hold")
    assert read_script(text).directives == (
        Directive(3, "-t 5", "time_limit_seconds", "5"),
        Directive(3, "--gres=gpu:2", "gpus", "gpu:2"),
        Directive(4, "--mem-per-cpu=1G", "memory_bytes", "1G"),
        Directive(4, "--hold"),
    )


def test_option_of_a_site_plugin_is_listed_without_a_warning():
    reading = read_script(script("#SBATCH --container-image ubuntu"))
    assert reading.directives == (Directive(2, "--container-image ubuntu", None, "ubuntu"),)
    assert reading.warnings == ()


def test_script_from_windows_reads_like_a_clean_one():
    text = script("#SBATCH -t 5\n\n#SBATCH -J x")
    assert read_script("\ufeff" + text.replace("\n", "\r\n")) == read_script(text)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("#SBATCH --job-name=“x”", "curly quote"),
        ("#SBATCH —time=5", "long dash"),
        ("#SBATCH --array=1–5", "long dash"),
        ("#SBATCH -t\xa05", "no-break space"),
        ("  #SBATCH -t 5", "indented"),
        ("#SBATCH --mem=1.5G", "not a memory size"),
        ("#SBATCH -J my job", "not an option"),
    ],
)
def test_line_is_pointed_out(line, message):
    found = warnings(script(line))
    assert list(found) == [2]
    assert message in found[2]


def test_directive_below_the_first_command_is_pointed_out():
    assert "first command, on line 2" in warnings(script("module load x\n#SBATCH -t 5"))[3]


@pytest.mark.parametrize("text", ["", "echo hi\n", "\n#!/bin/bash\n"])
def test_missing_interpreter_line_is_pointed_out(text):
    assert "#!/bin/bash" in warnings(text)[1]


@pytest.mark.parametrize(
    "body",
    [
        "#SBATCH -t 5  # it’s short – for now",
        '#SBATCH --comment="it’s short – for now"',
        "sbatch <<'END'\n#!/bin/bash\n#SBATCH -t 5\nEND",
        "#SBATCH -n 1\n#SBATCH hetjob\n#SBATCH -n 2",
    ],
)
def test_sound_script_has_no_warning(body):
    assert warnings(script(body)) == {}


@pytest.mark.parametrize(
    "above", ["size=$((1 << bits))", "sbatch <<END-OF-JOB\n#SBATCH -t 5\nEND-OF-JOB"]
)
def test_only_a_here_document_hides_a_misplaced_directive(above):
    text = script(f"{above}\n#SBATCH -n 2")
    assert list(warnings(text)) == [text.splitlines().index("#SBATCH -n 2") + 1]
