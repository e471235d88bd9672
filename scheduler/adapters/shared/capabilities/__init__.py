"""The code that several schedulers' capabilities have in common."""
