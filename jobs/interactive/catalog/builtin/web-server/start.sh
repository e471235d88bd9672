#!/bin/bash
# The command is not given to another bash as an argument, which any user could read with ps.
eval "$command"
