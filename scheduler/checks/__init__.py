"""Will it run? What can be told of a job before it is submitted."""
