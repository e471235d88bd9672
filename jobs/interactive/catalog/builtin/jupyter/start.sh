#!/bin/bash
# What two sessions could fight over, and what holds the kernels' keys, stays in this session.
export JUPYTER_RUNTIME_DIR=$private_dir/jupyter
unset JUPYTER_TOKEN JUPYTER_TOKEN_FILE JUPYTER_PORT
mkdir "$JUPYTER_RUNTIME_DIR"

# Only the owner reaches the socket, and the portal checks each request's origin. So Jupyter needs
# no password, whatever the user's own configuration says.
# Kernels use sockets too. On TCP, any user of the node could subscribe to their output.
exec jupyter-lab \
    --no-browser \
    --allow-root \
    --ServerApp.sock="$socket" \
    --ServerApp.port=8888 \
    --ServerApp.base_url="$base_url" \
    --ServerApp.root_dir="$PWD" \
    --ServerApp.allow_remote_access=True \
    --ServerApp.disable_check_xsrf=True \
    --ServerApp.trust_xheaders=True \
    --ServerApp.certfile= \
    --ServerApp.keyfile= \
    --ServerApp.token= \
    --ServerApp.password= \
    --ServerApp.password_required=False \
    --IdentityProvider.token= \
    --PasswordIdentityProvider.hashed_password= \
    --PasswordIdentityProvider.password_required=False \
    --KernelManager.transport=ipc \
    --LabApp.news_url=None \
    --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate
