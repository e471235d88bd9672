# Runs a job's script for one leg. If time runs short, it warns the script and requeues the job.
#
# The lines above define $marker, $task, $legs, $limit, $warning, run_script, end_time and requeue,
# after saving the job's own variables in $jobdeck_exported.
# This must work with bash 3.2. Each line of the record is a time, a word, and a detail.

record=$marker/legs.$task
note() { printf '%s\t%s\t%s\n' "$(date +%s)" "$1" "$2" >>"$record"; }
say() { echo "Jobdeck: $*" >&2; }

if ! [[ -O $marker ]] || ! note start "${HOSTNAME%%.*}"; then
    say "The job cannot run, because $marker cannot be written to."
    exit 1
fi
leg=$(($(grep -c $'\tcontinue\t' "$record") + 1))
((leg > 1)) && say "Leg $leg of at most $legs begins."

# The scheduler may have started its clock earlier, or have been given another limit since.
SECONDS=0
end=$(end_time 2>/dev/null)
if [[ $end =~ ^[0-9]+$ ]] && ((end > $(date +%s))); then
    limit=$((end - $(date +%s) + SECONDS))
fi

is_stopped=
trap : USR1 USR2 HUP INT
trap is_stopped=yes TERM

# The script's exit code comes through a pipe, which most of its programs hold open too.
exec 211>&1
exec 212< <(
    trap : USR1 USR2 HUP INT TERM
    exec 213>&1 >&211 211>&-
    eval "$jobdeck_exported" 2>/dev/null # The job may have variables with the names used here.
    run_script "$@"
    echo $? >&213
)
script=$!
exec 211>&-

# Reads a line into $code. It returns 1 if the pipe has closed, and 2 at the given second.
read_until() {
    local asked_at
    while ((SECONDS < $1)); do
        asked_at=$SECONDS
        read -r -t 2 -u 212 code && return
        # bash 3.2 has the same status for a time-out as for a closed pipe.
        (($? > 128 || SECONDS - asked_at >= 2)) || return 1
    done
    return 2
}

# Prints the script's processes, also those whose parent has ended or that have a group of their own.
# Each has its id, and then 1 if it is outside this process group. The command itself is left out.
processes() {
    ps -A -o pid= -o ppid= -o pgid= 2>/dev/null | awk -v wrapper=$$ -v script="$script" '
        { parent[$1] = $2; group[$1] = $3 }
        END {
            is_above[1] = 1
            for (id = wrapper; id + 0 > 1; id = parent[id]) is_above[id] = 1
            for (id in group) {
                for (top = id; top + 0 > 1 && top != script && top != wrapper;) top = parent[top]
                is_orphan = top != wrapper && group[id] == group[wrapper] && !(id in is_above)
                if (top == script || is_orphan) print id, group[id] != group[wrapper]
            }
        }'
}

finish() {
    note "$1" "$2"
    exit "${2:-1}"
}

read_until $((limit - warning))
waited=$?
# A job that is being stopped is given all the time that the scheduler allows it.
if [[ $is_stopped ]]; then
    ((waited == 2)) && read_until $((limit + 3600))
    finish stopped "$code"
fi
((waited == 2)) || finish exit "$code"

say "Time runs out, so the script and its programs are sent SIGUSR1."
found=$(processes)
kill -USR1 0
warned=
while read -r id is_apart; do
    warned=$warned${warned:+,}$id
    ((is_apart)) && kill -USR1 "$id" 2>/dev/null
done <<<"$found"

deadline=$((limit - (warning < 60 ? warning / 4 : 15)))
saved=
while read_until $deadline; do saved=$code; done
while ((SECONDS < deadline)) && ps -o stat= -p "$warned" 2>/dev/null | grep -qv Z; do
    sleep 0.5
done
[[ $is_stopped ]] && finish stopped 143

if ((leg < legs)) && note continue "$saved"; then
    say "Leg $leg of at most $legs has ended, and the job goes back to the queue."
    requeue && { sleep 120; } 2>/dev/null # The scheduler ends the job meanwhile.
    [[ $is_stopped ]] && exit 143
    say "The job could not be put back in the queue."
    finish refused 1
fi

# The scheduler is left to end the job, so that it records that time ran out.
say "No leg is left, and the job has not finished."
note last ""
{ sleep $((limit - SECONDS + 120)); } 2>/dev/null
exit 124
