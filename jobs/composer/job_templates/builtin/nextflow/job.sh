set -ef  # stop at the first error, and take * as it is
if [ -n "$modules" ]; then
    module load $modules
fi
if [ -n "$environment" ]; then
    PATH=${environment/#\~/$HOME}/bin:$PATH
fi

@workflow_setup

export NXF_EXECUTOR=$executor NXF_OPTS=${NXF_OPTS:--Xmx3g}

# Nextflow cancels its jobs if it is terminated.
(
    trap '' USR1
    exec nextflow run "${pipeline/#\~/$HOME}" -resume -ansi-log false -queue-size "$at_once" $arguments
) &
trap 'kill -TERM $!; wait $!' TERM USR1
wait $!
