#!/bin/bash
# Stands in for the scheduler's submit program on a job's PATH, and records what that prints.
# Each line of the record is a time, the id and the task of the job that submitted, whether that
# submitted its own script again, a checksum of the arguments, and a line of the answer.

marker=${0%/bin/*}
real=
# Once the loop has ended, `type` may complain of a broken pipe, which would read as a lost answer.
while IFS= read -r each; do
    [[ $each == */.jobdeck/run-*/bin/* ]] || { real=$each; break; }
done < <(type -aP "${0##*/}" 2>/dev/null)
[[ $real ]] || { echo "${0##*/}: command not found" >&2; exit 127; }

# The first case is the submit of the run itself, and the second is an interactive job.
if [[ /dev/fd/1 -ef $marker/stdout || -t 1 ]]; then
    exec "$real" "$@"
fi

if [[ -e $marker/stopped ]]; then
    echo "${0##*/}: Nothing was submitted, because this job has been stopped in Jobdeck." >&2
    exit 1
fi

# Appending is safe on a network file system only if each node has a file of its own.
record=$marker/submits.$HOSTNAME
parent="@job_id"$'\t'"@task_id"
read -r checksum _ < <(printf '%s\0' "$@" | cksum)
is_again=0
for each; do
    # Slurm runs a copy of the script, which is what $0 names.
    [[ ${each##*/} == @script || ${each##*/} == slurm_script ]] && is_again=1
done
"$real" "$@" | {
    # A job that is stopped just now must still record what it has submitted.
    trap '' TERM INT PIPE USR1
    while IFS= read -r line || [[ $line ]]; do
        printf '%s\t%s\t%s\t%s\t%s\n' "$(date +%s)" "$parent" $is_again "$checksum" "${line:0:200}" \
            2>/dev/null >>"$record"
        printf '%s\n' "$line"
    done
}
exit "${PIPESTATUS[0]}"
