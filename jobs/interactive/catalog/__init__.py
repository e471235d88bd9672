"""The apps that a user can launch: the built-in ones, and those among the templates."""
