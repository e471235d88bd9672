"""Ways to run a command and to reach files, on this machine or another."""
