#!/bin/bash
python=$(dirname "$(type -P tensorboard)")/python3
[[ -x $python ]] || python=python3

# TensorBoard can listen on a socket, but then fails to tell its own address.
serve='
from tensorboard import main, program
program.WerkzeugServer.get_url = lambda server: "http://localhost:0/"
main.run_main()'

# Its fast loader is a second server, on a port that any user of the node could read.
exec "$python" -c "$serve" serve --logdir="$logs" --host="unix://$socket" --load_fast=false
