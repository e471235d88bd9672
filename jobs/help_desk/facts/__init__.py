"""The facts of a job, as the sections of text that a user can edit or leave out."""
