#!/bin/bash
# The user's own configuration may ask for a password or a port, so it is not read.
echo "auth: none" >"$private_dir/config.yaml"
unset PORT PASSWORD HASHED_PASSWORD VSCODE_IPC_HOOK_CLI
data=${XDG_DATA_HOME:-$HOME/.local/share}/code-server

# Its proxy is off, since that would show any user's server on the node as a page of this session.
exec code-server \
    --config "$private_dir/config.yaml" \
    --socket "$socket" \
    --session-socket "$private_dir/sessions" \
    --user-data-dir "$data" \
    --extensions-dir "$data/extensions" \
    --disable-proxy \
    --disable-telemetry \
    --disable-update-check \
    "$PWD"
