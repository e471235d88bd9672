set -ef  # stop at the first error, and take * as it is
if [ -n "$modules" ]; then
    module load $modules
fi

top=$PWD
mkdir -p "$results"
cd "$results"
python3 -u "$top/$script" ${data:+"$top/$data"} $arguments
