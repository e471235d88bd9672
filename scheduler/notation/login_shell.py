"""The script that starts a user's login shell, and keeps its directory whatever the profile does.

On a login node, the pty host sees the first prompt and types a `cd`. It cannot see the prompt of a
shell on another node, so there the shell is given a start-up file, which deletes itself.
"""

from shlex import quote

_GO_BACK = '[[ . -ef $JOBDECK_DIRECTORY ]] || builtin cd -- "$JOBDECK_DIRECTORY"'
_DELETE_FILES = 'command rm -rf -- "$JOBDECK_STARTUP"; unset JOBDECK_STARTUP'


def _restore(variable: str) -> str:
    """Return code that gives back the user's own value, which is kept in JOBDECK_SAVED."""
    return (
        f'if [[ -n $JOBDECK_SAVED ]]; then export {variable}="$JOBDECK_SAVED"; '
        f"else unset {variable}; fi; unset JOBDECK_SAVED"
    )


# A login bash ignores --rcfile, and many profiles replace PROMPT_COMMAND. With --posix it reads
# only the file that ENV names, which leaves that mode and reads the profiles as bash would have.
_BASH_FILE = "; ".join(
    (
        "set +o posix",
        "shopt -u inherit_errexit 2>/dev/null",
        "[[ $HISTFILE == ~/.sh_history ]] && HISTFILE=~/.bash_history",
        _restore("ENV"),
        _DELETE_FILES,
        "[[ -r /etc/profile ]] && . /etc/profile",
        "if [[ -r ~/.bash_profile ]]; then . ~/.bash_profile",
        "elif [[ -r ~/.bash_login ]]; then . ~/.bash_login",
        "elif [[ -r ~/.profile ]]; then . ~/.profile; fi",
        _GO_BACK,
    )
)
# zsh looks at ZDOTDIR anew for each of its files, so it finds the user's other files by itself.
_ZSH_FILE = "; ".join(
    (
        _restore("ZDOTDIR"),
        _DELETE_FILES,
        "[[ -r ${ZDOTDIR:-$HOME}/.zshenv ]] && . ${ZDOTDIR:-$HOME}/.zshenv",
        "_jobdeck_go_back() { precmd_functions=(${precmd_functions:#_jobdeck_go_back})",
        f"unfunction _jobdeck_go_back; {_GO_BACK}; }}",
        "precmd_functions+=(_jobdeck_go_back)",
    )
)
_FISH_GO_BACK = "builtin cd $JOBDECK_DIRECTORY"
_WRITE_FILE = (
    "write() { [[ -t 0 ]] && JOBDECK_STARTUP=$(mktemp -d 2>/dev/null) && "
    'printf "%s\\n" "$2" 2>/dev/null >"$JOBDECK_STARTUP/$1"; }'
)

# This is one line, since some schedulers pass it on as an attribute of the job. tcsh has no way to
# run a command after its profiles, and the bash of macOS ignores ENV.
START_HERE = "; ".join(
    (
        "export JOBDECK_DIRECTORY=$PWD",
        "shell=${SHELL:-/bin/bash}",
        _WRITE_FILE,
        "if [[ $shell == */bash && ${OSTYPE%%[0-9]*}$shell != darwin/bin/bash ]] && "
        f"write bash {quote(_BASH_FILE)}",
        "then export JOBDECK_STARTUP JOBDECK_SAVED=$ENV ENV=$JOBDECK_STARTUP/bash",
        'exec "$shell" --posix -l',
        f"elif [[ $shell == */zsh ]] && write .zshenv {quote(_ZSH_FILE)}",
        "then export JOBDECK_STARTUP JOBDECK_SAVED=$ZDOTDIR ZDOTDIR=$JOBDECK_STARTUP",
        "elif [[ $shell == */fish ]]",
        f'then exec "$shell" -l --init-command {quote(_FISH_GO_BACK)}; fi',
        'exec "$shell" -l',
    )
)
