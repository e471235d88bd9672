"""The code behind the built-in queue's commands. Each returns what its command prints as JSON."""
