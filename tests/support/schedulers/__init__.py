"""Real schedulers, started on this machine."""
