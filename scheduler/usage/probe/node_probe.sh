# Prints what this node, and each job on it, is using. It only reads.
#
# It needs only POSIX sh and awk. The node's name is $1. node_probe.py puts these settings in front:
#   root            where proc and sys are
#   cgroups, shepherd_cgroups, daemon, shepherd, node_variable    the scheduler's JobMarks
#
# Files in /proc vanish while they are read, which some awks do not survive, so grep reads them.
# On a busy node a program can take a second to start, so whichever reads a CPU counter also reads
# the clock.

within_seconds() {
    # A program that is stuck in a driver outlasts SIGKILL, so it is not waited for.
    limit=$1
    shift
    { timeout -s KILL "$limit" "$@" & } | timeout "$limit" cat
}

rows() {
    tr -d ' ' | awk -F , -v kind="$1" 'NF == 3 { print kind, $1, $2, $3 }'
}

gpus() {
    command -v nvidia-smi >/dev/null || return
    grep -q '(nvidia-smi) D' "$root"/proc/[0-9]*/stat && return # An earlier one is still hung.
    format=--format=csv,noheader,nounits
    cards=$(within_seconds 3 nvidia-smi --query-gpu=uuid,utilization.gpu,memory.used $format) ||
        return
    printf '%s\n' "$cards" | rows gpu
    within_seconds 2 nvidia-smi --query-compute-apps=gpu_uuid,pid,used_memory $format |
        rows gpu-process
}

whole_node() {
    read -r boot <"$root/proc/sys/kernel/random/boot_id"
    read -r load _ <"$root/proc/loadavg"
    printf '%s\n' "boot $boot" "load $load"
    awk -v ticks="$ticks" '
        FILENAME ~ /uptime$/ { print "clock", $1 }
        $1 == "cpu" && NF >= 8 { printf "cpu %.2f\n", ($2 + $3 + $4 + $7 + $8) / ticks }
        $1 ~ /^cpu[0-9]/ { cpus++ }
        END { print "cpus", cpus }
    ' "$root/proc/uptime" "$root/proc/stat"
    awk '
        { kib[$1] = $2 }
        END {
            if (!("MemTotal:" in kib) || !("MemFree:" in kib)) exit
            free = kib["MemFree:"] + kib["Buffers:"] + kib["Cached:"]
            if ("MemAvailable:" in kib) free = kib["MemAvailable:"]
            printf "memory %.0f\n", (kib["MemTotal:"] - free) * 1024
            printf "memory-total %.0f\n", kib["MemTotal:"] * 1024
        }
    ' "$root/proc/meminfo"
}

# The arguments are a name, the bytes per count, and the files that count received and sent.
traffic() {
    read -r received <"$3" && read -r sent <"$4" && echo "network $1 $2 $received $sent"
}

interface() {
    traffic "${1##*/}" 1 "$1/statistics/rx_bytes" "$1/statistics/tx_bytes"
}

network() {
    infiniband='' hardware=''
    for port in "$root"/sys/class/infiniband/*/ports/*; do
        read -r layer <"$port/link_layer" && [ "$layer" = InfiniBand ] || continue
        card=${port%/ports/*}
        traffic "${card##*/}/${port##*/}" 4 \
            "$port/counters/port_rcv_data" "$port/counters/port_xmit_data" && infiniband=yes
    done
    # Bonds, bridges, VLANs and IP over InfiniBand (type 32) repeat what the hardware carries.
    for link in "$root"/sys/class/net/*; do
        [ -e "$link/device" ] || continue
        hardware=yes
        read -r kind <"$link/type"
        [ "$kind$infiniband" = 32yes ] || interface "$link"
    done
    [ -z "$hardware" ] || return
    for link in "$root"/sys/class/net/eth* "$root"/sys/class/net/en*; do # A container has only these.
        interface "$link"
    done
}

job_cgroups() {
    top=$root/sys/fs/cgroup
    set -f
    set -- $cgroups
    set +f
    for pattern; do
        grep '' "$root/proc/uptime" "$top"/$pattern/$shepherd_cgroups/cgroup.procs \
            "$top"/$pattern/cpu.stat "$top"/cpuacct/$pattern/cpuacct.usage \
            "$top"/$pattern/memory.stat "$top"/memory/$pattern/memory.stat
    done | awk -v proc="$root/proc" -v below="$shepherd_cgroups" '
        function cpu(job, seconds) {
            printf "cgroup-cpu %s %.3f\ncgroup-clock %s %s\n", job, seconds, job, clock
        }
        function number_in_title(pid,    command, title) {
            command = "tr \"\\000\" \" \" <\"" proc "/" pid "/cmdline\""
            command | getline title
            close(command)
            return match(title, /\[[0-9]+/) ? substr(title, RSTART + 1, RLENGTH - 1) : ""
        }
        function job_of(cgroup) {
            if (match("/" cgroup, /[^0-9A-Za-z][0-9]+$/)) return substr(cgroup, RSTART)
            return found[cgroup]
        }
        sub(/.*\/proc\/uptime:/, "") { clock = $1 }
        /\/cgroup\.procs:[0-9]+$/ {
            depth = split($0, name, "/")
            cgroup = name[depth - 1 - split(below, unused, "/")]
            sub(/.*:/, "")
            if (job_of(cgroup) == "") found[cgroup] = number_in_title($0)
        }
        match($0, /[^\/]+\/[a-z]+\.(stat|usage):/) {
            cgroup = substr($0, RSTART, RLENGTH)
            sub(/\/.*/, "", cgroup)
            fields = split(substr($0, RSTART + RLENGTH), value, " ")
            if ((job = job_of(cgroup)) == "") next
            if (fields == 1) cpu(job, value[1] / 1e9)
            if (value[1] == "usage_usec") cpu(job, value[2] / 1e6)
            if (value[1] ~ /^(anon|total_rss)$/) private[job] = value[2]
            # cgroup v1 has both names. total_shmem includes the steps, and wins as it comes later.
            if (value[1] ~ /^(total_)?shmem$/) shared[job] = value[2]
        }
        END {
            for (job in private) printf "cgroup-memory %s %.0f\n", job, private[job] + shared[job]
        }
    '
}

# $1 is what has been found so far.
job_processes() {
    {
        printf '%s\n' "$1"
        # The output is captured, so that no full pipe delays grep between the clock and counters.
        printf '%s\n' "$(grep '' "$root"/proc/[0-9]*/stat "$root/proc/uptime")"
    } | awk \
        -v proc="$root/proc" -v ticks="$ticks" -v self=$$ -v daemon="$daemon" \
        -v shepherd="$shepherd" -v node_variable="$node_variable" '
        function first_line(command,    line) {
            line = ""
            command | getline line
            close(command)
            return line
        }
        function shepherd_of(pid,    depth) {
            for (depth = 0; pid in parent && depth < 1000; depth++) {
                if (pid in title) return pid
                pid = parent[pid]
            }
            return ""
        }
        function job_of(pid) {
            return match(title[pid], /[0-9]+/) ? substr(title[pid], RSTART, RLENGTH) : ""
        }
        function strings(pid, file) {
            return "tr \"\\000\" \"\\n\" <\"" proc "/" pid "/" file "\""
        }
        function node_of(pids,    list, count, i, line) {
            count = split(pids, list, " ")
            for (i = 1; i <= count && i <= 5; i++) {
                line = first_line(strings(list[i], "environ") " | grep ^" node_variable "=")
                if (sub(/^[^=]*=/, "", line) && line ~ /^[A-Za-z0-9_.-]+$/) return line
            }
            return "?"
        }
        # Proportional sizes count shared pages once. Only the owner may read them, and reading
        # them holds up the process, the longer the larger it is.
        function memory_of(pids,    list, count, i, command, line, word, pid, resident, own, sum) {
            count = split(pids, list, " ")
            command = "cd \"" proc "\" && grep -E \"^(Rss|Pss_)(Anon|Shmem):\" /dev/null"
            for (i = 1; i <= count; i++) {
                command = command " " list[i] "/status"
                if (pages[list[i]] < 1048576) command = command " " list[i] "/smaps_rollup"
            }
            while ((command | getline line) > 0) {
                split(line, word, /[ \t]+/)
                pid = word[1] + 0
                if (word[1] ~ /Pss/) own[pid] += word[2]; else resident[pid] += word[2]
            }
            close(command)
            for (pid in resident) sum += (pid in own) ? own[pid] : resident[pid]
            return sum ? sprintf("%.0f", sum * 1024) : "?"
        }

        $1 == "cgroup-cpu" { cgroup_cpu[$2] = 1 }
        $1 == "cgroup-memory" { cgroup_memory[$2] = 1 }
        $1 == "gpu-process" { on_gpu[$3] = 1 }
        index($0, proc "/uptime:") == 1 {
            # The last match is the real one, because the name of a process can hold such a line.
            split(substr($0, length(proc "/uptime:") + 1), field, " ")
            clock = field[1]
            next
        }
        index($0, proc "/") == 1 {
            # The name, in brackets, may hold brackets, spaces and newlines.
            line = substr($0, length(proc) + 2)
            pid = line + 0
            name = line
            sub(/^[^(]*\(/, "", name)
            sub(/\) [^)]*$/, "", name)
            sub(/.*\) /, "", line)
            if (split(line, field, " ") < 22) next
            parent[pid] = field[2]
            named[pid] = name
            own_ticks[pid] = field[12] + field[13]
            reaped_ticks[pid] = field[14] + field[15]
            began[pid] = field[20]
            pages[pid] = field[22]
        }
        END {
            for (pid in named) {
                if (named[pid] != shepherd && named[pid] != daemon) continue
                if (named[pid] == named[parent[pid]]) continue # A fork still has its old name.
                split(first_line("grep ^Uid: \"" proc "/" pid "/status\""), field, /[ \t]+/)
                if (field[2] != "0") continue # Only root counts, as anyone can take such a name.
                if (named[pid] == daemon) daemons++
                else title[pid] = first_line(strings(pid, "cmdline"))
            }
            print "daemons", daemons + 0
            print "parts-clock", clock
            for (pid in parent) {
                top = shepherd_of(pid)
                if (top == "" || top == pid) continue
                members[top] = members[top] " " pid
                used[top] += own_ticks[pid] + reaped_ticks[pid]
                if (pid in on_gpu) print "process-job", pid, job_of(top)
            }
            top = shepherd_of(self)
            own_title = top == "" ? "" : title[top]
            for (top in members) {
                job = job_of(top)
                if (job == "" || title[top] == own_title) continue
                if (job in cgroup_cpu && job in cgroup_memory) continue
                node = daemons > 1 ? node_of(members[top]) : "?"
                printf "part %s %s %s %.2f %.2f %s\n", job, top, node, began[top] / ticks,
                    (used[top] + reaped_ticks[top]) / ticks, memory_of(members[top])
            }
        }
    '
}

main() {
    export LC_ALL=C PATH="$PATH:/usr/bin:/bin"
    ticks=$(getconf CLK_TCK) || ticks=100
    # This is slow, so it comes first, and the counters below are read at nearly one instant.
    found=$(gpus)
    echo begin
    whole_node
    network
    found=$(printf '%s\n' "$found"; job_cgroups)
    printf '%s\n' "$found"
    [ -z "$shepherd" ] || job_processes "$found"
    echo end
}

main </dev/null 2>/dev/null
exit 0
