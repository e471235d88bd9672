"""What a copy of a directory takes, and how a user chooses that."""
