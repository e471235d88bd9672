"""LoadLeveler forgets a job when it ends, so each step writes down its own exit code.

Each submission has a new folder, `.jobdeck/llsubmit-XXXXXX`, for the command file, a copy of the
script and a file `exit-STEP` for each step. The link `.jobdeck/job-ID` leads to the newest folder
with that id, so that an id that is used again never finds an earlier job's codes.

The scripts' variables have odd names because they must not be among those that the job inherits.
"""

import re

from scheduler.adapters.loadleveler.ids import JobId
from scheduler.adapters.loadleveler.replies import checked_text
from scheduler.model.commands import Command, Reply
from scheduler.model.requests import PRIVATE_NAME

SCRIPT_COPY = '"$_folder/script"'
STEP_NUMBER = "${LOADL_STEP_ID##*.}"

# Its arguments are llsubmit, the script, and the command file's keywords and commands.
SUBMIT = rf"""
mkdir -p {PRIVATE_NAME} && _folder=$(mktemp -d {PRIVATE_NAME}/llsubmit-XXXXXX) || exit
cp -- "$2" {SCRIPT_COPY} || exit
printf '#!/bin/bash\n%s_folder=%q\n%s' "$3" "$PWD/$_folder" "$4" >"$_folder/job.cmd" || exit
_reply=$("$1" "$_folder/job.cmd" 2>&1); _code=$?
_id='.*llsubmit: The job "([^./"]+)[^/"]*(\.[0-9]+)"'
[[ $_reply =~ $_id ]] &&
  ln -sfn "${{_folder##*/}}" "{PRIVATE_NAME}/job-${{BASH_REMATCH[1]}}${{BASH_REMATCH[2]}}"
printf '%s\n' "$_reply"; exit $_code
"""

# The program is a process of its own, so its traps, exit and exec are its own affair. It is in the
# foreground, so it has the step's input and gets each signal to the process group once. A program
# that is told to stop may still exit with 0, which is why nothing is written after such a signal.
SUPERVISE = f"""\
_file=$_folder/exit-{STEP_NUMBER} _stopped=
rm -f "$_file"
trap _stopped=yes HUP INT QUIT TERM XCPU; trap : USR1 USR2 ALRM
"$@"; _code=$?
[ "$_stopped" ] || echo $_code 2>/dev/null >"$_file"
exit $_code
"""

READ = """
[ -d "$1" ] || exit 0
cd -- "$1" || exit
for file in exit-*; do [ ! -f "$file" ] || echo "$file $(head -c 8 "$file")"; done
"""
_CODE = re.compile(r"^exit-([0-9]+) ([0-9]{1,3})$", re.MULTILINE)


def read_command(directory: str, job: JobId) -> Command:
    folder = f"{directory}/{PRIVATE_NAME}/job-{job.submission_id}"
    return Command(("bash", "-c", READ, "jobdeck", folder))


def read_codes(reply: Reply, job: JobId) -> dict[str, int]:
    found = _CODE.findall(checked_text(reply))
    return {f"{job.submission_id}.{step}": int(code) for step, code in found}
