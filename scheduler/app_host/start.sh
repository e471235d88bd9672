# An app's script can call this too. The session's card then shows the message as the cause.
fail() {
    printf '%s\n' "$*" >"$private_dir/problem"
    exit 1
}
export -f fail
exec </dev/null

# A login may reset the PATH on which the job found its scheduler's programs.
export PATH=$PATH:$JOBDECK_JOB_PATH
unset JOBDECK_JOB_PATH
# The login node's value names a directory that this node may lack.
export XDG_RUNTIME_DIR=$private_dir

if ((${#jobdeck_modules[@]})); then
    # A login by another shell leaves bash without the function.
    type module &>/dev/null || source "${MODULESHOME:-}/init/bash" &>/dev/null
    type module &>/dev/null || fail "This node has no modules, so ${jobdeck_modules[0]} cannot be loaded."
    for jobdeck_module in "${jobdeck_modules[@]}"; do
        module load "$jobdeck_module" || fail "The module $jobdeck_module cannot be loaded."
    done
fi

activate() {
    local hook
    export PATH=$1/bin:$PATH
    unset PYTHONHOME
    if [[ -d $1/conda-meta ]]; then
        unset VIRTUAL_ENV
        export CONDA_PREFIX=$1 CONDA_DEFAULT_ENV=${1##*/}
        for hook in "$1"/etc/conda/activate.d/*.sh; do
            [[ -f $hook ]] && source "$hook"
        done
    else
        export VIRTUAL_ENV=$1
    fi
}

in_image() {
    local runtime options=(--bind "$private_dir,$app_dir,$PWD" --pwd "$PWD")
    runtime=$(type -P apptainer || type -P singularity) ||
        fail "Apptainer was not found on this node. Add its module to the session."
    [[ -e /dev/nvidiactl ]] && options+=(--nv)
    [[ -e /dev/kfd ]] && options+=(--rocm)
    jobdeck_prefix=("$runtime" exec "${options[@]}" "$jobdeck_environment")
}

builtin cd -- "$jobdeck_directory" || fail "This node cannot enter $jobdeck_directory."
jobdeck_prefix=()
if [[ -z $jobdeck_environment ]]; then
    jobdeck_place="on this node"
    ((${#jobdeck_modules[@]})) && jobdeck_place="in ${jobdeck_modules[*]}"
else
    jobdeck_place="in $jobdeck_environment"
    if [[ -f $jobdeck_environment || -d $jobdeck_environment/.singularity.d ]]; then
        in_image
    elif [[ -d $jobdeck_environment/bin ]]; then
        activate "$jobdeck_environment"
        # Another copy from the PATH would run, but without this environment's packages.
        [[ -z $jobdeck_program || -x $jobdeck_environment/bin/$jobdeck_program ]] ||
            fail "There is no $jobdeck_name $jobdeck_place: it lacks bin/$jobdeck_program."
    else
        fail "This node has no environment or image at $jobdeck_environment."
    fi
fi

# The rest runs inside the image, if there is one.
exec "${jobdeck_prefix[@]}" bash -c "$(declare -f fail); export -f fail"'
[[ -z $1 ]] || type -P "$1" >/dev/null || fail "$2"
[[ $(head -c 2 "$0") == "#!" && -x $0 ]] && exec "$0"
exec bash "$0"
' "$jobdeck_script" "$jobdeck_program" \
    "There is no $jobdeck_name $jobdeck_place: $jobdeck_program was not found."
