"""The configured clusters, connections to them, and who a user is on each."""
