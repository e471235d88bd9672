"""Makes a plain script behave alike with and without a shared file system.

Without one, a job runs in a copy of its directory. HTCondor would send back either no
subdirectory, or every file, and so put stale copies over the logs, `.jobdeck` and the results of
other tasks. So the job gathers what it wrote in one directory, and only that is sent back.
"""

GATHERED = ".written/"

# These have no quotes, which would be doubled in `arguments`.
_IS_IN_A_COPY = "[[ . -ef $_CONDOR_SCRATCH_DIR ]]"
# The inputs are dated back, since what is written within a clock tick would not be newer.
_MARK_INPUTS = (
    "mkdir .written",
    "touch -d yesterday .inputs",
    "find ./* -type f -exec touch -r .inputs {} +",
)
_GATHER = (
    r"find ./* -type f -newer .inputs ! -path ./_condor_\* ! -path ./tmp/\* ! -path ./var/tmp/\*",
    "-exec cp -l --parents -t .written {} +",
)
# This is for `bash -c`, and is followed by a name and the command to run.
WRAPPER = "; ".join(
    [
        "export PATH",
        f'{_IS_IN_A_COPY} || exec "$@"',
        *_MARK_INPUTS,
        '"$@"',
        "code=$?",
        " ".join(_GATHER),
        "exit $code",
    ]
)
