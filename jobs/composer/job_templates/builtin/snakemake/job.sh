set -ef  # stop at the first error, and take * as it is
if [ -n "$modules" ]; then
    module load $modules
fi
if [ -n "$environment" ]; then
    PATH=${environment/#\~/$HOME}/bin:$PATH
fi
if [ -n "$directory" ]; then
    cd "${directory/#\~/$HOME}"
fi

@workflow_setup

# Snakemake cancels its jobs and unlocks its directory only if it is interrupted.
set -m
(
    trap '' USR1
    exec snakemake --executor "$executor" --jobs "$at_once" --rerun-incomplete --latency-wait 60 $arguments
) &
trap 'kill -INT $!; wait $!' TERM USR1
wait $!
