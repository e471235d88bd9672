"""Creating, changing and deleting jobs, and the forms for that."""
