#!/bin/bash
# Its fast loader is a second server, on a port that any user of the node could read.
exec tensorboard serve --logdir="$logs" --host="unix://$socket" --load_fast=false
