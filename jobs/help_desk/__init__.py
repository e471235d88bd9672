"""Ask for help: a user's question with the facts of their job, as an e-mail or as a file."""
