#!/bin/sh
# ssh runs this with a prompt as its argument, and takes what it prints as the answer.
# askpass.py is at the other end of the socket.
exec "$JOBDECK_PYTHON" -I -S -c '
import os, signal, socket, sys

portal = socket.socket(socket.AF_UNIX)
portal.connect(os.environ["JOBDECK_ASKPASS_SOCKET"])
portal.sendall(os.fsencode(os.environ.get("SSH_ASKPASS_PROMPT", "") + "\n" + sys.argv[1]))
portal.shutdown(socket.SHUT_WR)
answer = portal.makefile("rb").read()
if not answer:  # ssh would send an empty password, which counts as a wrong one.
    os.killpg(0, signal.SIGTERM)
sys.stdout.buffer.write(answer)
' "$1"
