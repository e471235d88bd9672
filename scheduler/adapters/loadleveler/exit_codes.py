"""The scripts that make each step write down its exit code, as LoadLeveler forgets it at once.

Each submission has a new folder, `.jobdeck/llsubmit-XXXXXX`, for the command file, a copy of the
script and a file `exit-STEP` for each step. The link `.jobdeck/job-ID` leads to the newest folder
with that id, so that an id that is used again never finds an earlier job's codes.

The scripts' variables have odd names because they must not be among those that the job inherits.
"""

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
