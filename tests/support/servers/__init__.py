"""Real servers on loopback ports."""
