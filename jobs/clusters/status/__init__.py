"""What is reported of a cluster: whether it works, and what is free on it."""
