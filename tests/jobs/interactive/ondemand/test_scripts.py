"""An imported script does what it did in OnDemand, or else the app refuses to start."""

import pytest

SCRIPT = "template/script.sh.erb"
TITLE = """a  'b' "c" $(echo run) *"""


@pytest.mark.parametrize(
    ("script", "printed"),
    [
        ("printf '[%s]' <%= context.title %>", f"[{TITLE}]"),
        ('echo "<%= context.title %>!"', f"{TITLE}!"),
        ("echo '$x <%= context.title %>'", f"$x {TITLE}"),
        ("cat <<END\n<%= context.title %>\nEND", TITLE),
        ("cat <<'END'\n$x `y` <%= context.title %>\nEND", f"$x `y` {TITLE}"),
        ("# It's <%= anything %>\necho <%= context.edition %> <%# note %>", "plots/2.1"),
        ("echo <%= context.size %> <%= context.verbose %> $((<%= context.count %> + 1))", "l 0 4"),
        ("printf '[%s]' <%= context.extra_args %>", "[-a][-b]"),
        ("size=mine; echo $size <%= context.size %>", "mine l"),
        ('<% if context.size == "s" -%>\necho small\n<% else -%>\necho large\n<% end -%>', "large"),
        ("<%- unless context.title.blank? -%>\necho titled\n<%- end -%>", "titled"),
        ("echo /node/${host}/${port}/ /rnode/$host/$port", "/s/1/ /s/1"),
    ],
)
def test_plain_ruby_becomes_shell_and_values_stay_text(imported, script, printed):
    app = imported({SCRIPT: f"#!/bin/bash\n{script}\n"})

    assert app.run(title=TITLE, extra_args="-a -b").removesuffix("\n") == printed
    assert not app.outcome.report.stops_app


@pytest.mark.parametrize(
    "line",
    [
        "echo <%= context.title.upcase %>",
        "echo <%= context.unknown %>",
        "<%= context.title %>",
        "echo $((<%= context.title %>))",
        "echo ${x:-<%= context.title %>}",
        "<% 3.times do %>\necho again\n<% end %>",
        '<% if context.count == 3 %>\necho "Text is no number."\n<% end %>',
        "<% if context.title.blank? %>\nif true; then\n<% end %>\necho; fi",
        "echo <%= context.title",
    ],
)
def test_other_ruby_is_reported_and_stops_the_app_until_it_is_gone(imported, line):
    app = imported({SCRIPT: f"#!/bin/bash\necho started\n{line}\n"})

    assert "Must fix" in app.at(f"{SCRIPT}:3")
    assert app.run().startswith("failed: Line 3 of template/script.sh still holds Ruby")
    (app.path / "template/script.sh").write_text("echo mended")
    assert app.run() == "mended\n"


def test_interpreter_from_the_form_is_not_taken_for_a_comment(imported):
    assert "Must fix" in imported({SCRIPT: "#!/bin/sh <%= context.size %>\n"}).at(f"{SCRIPT}:1")


def test_hidden_value_that_a_choice_sets_is_not_taken_for_fixed(imported):
    form = """\
        form: [size, image]
        attributes:
          size: {widget: select, options: [[Big, big, data-set-image: big.sif]]}
          image: {widget: hidden_field, value: small.sif}
        """

    app = imported({"form.yml": form, SCRIPT: "echo <%= context.image %>"})

    assert "Must fix" in app.at(f"{SCRIPT}:1")


def test_other_files_get_only_fixed_values(imported):
    app = imported(
        {
            "template/app.ini.erb": "edition=<%= context.edition %>\nsize=<%= context.size %>\n",
            "template/serve.py": 'import os\nprefix = f"/node/{host}/{port}"\n',
            "template/table.csv": b"\xef\xbb\xbfa,b\r\n",
        }
    )

    assert (app.path / "template/app.ini").read_text().startswith("edition=plots/2.1\n")
    assert "Must fix" in app.at("template/app.ini.erb:2")
    assert "$base_url" in app.at("template/serve.py:2")
    assert (app.path / "template/table.csv").read_bytes() == b"\xef\xbb\xbfa,b\r\n"


def test_steps_that_were_saved_on_windows_run_in_their_order(imported):
    submit = """\
        batch_connect:
          script_wrapper: |
            echo wrapper
            %s
        script:
          job_environment:
            SIZE: is <%= size %>
        """
    files = {
        "submit.yml.erb": submit,
        "template/before.sh": "port=$(find_port)\necho before $port $SIZE\n",
        "template/script.sh": "#!/bin/bash\nport=$(find_port)\n[ $port != 4711 ] && echo script\n",
        "template/after.sh": "wait $SCRIPT_PID\necho after\n",
        "template/clean.sh": "echo clean\n",
    }

    printed = imported(files, on_windows=True).run()

    assert printed.splitlines() == ["wrapper", "before 4711 is l", "script", "after", "clean"]


def test_app_that_picks_its_own_port_does_not_start(imported):
    app = imported({"template/before.sh": "true\nport=8080\n"})

    assert "Must fix" in app.at("template/before.sh:2")
    assert app.run().startswith("failed: template/before.sh changes $port")
