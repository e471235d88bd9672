"""Ways of writing things that are the same on every scheduler.

- `quantities` reads and writes sizes and durations.
- `hostlists` folds and expands lists of node names.
- `scripts` finds the header, the comments and the here-documents of a job script.
- `login_shell` has the script that starts a login shell in a job's directory.
- `spelling` suggests the option that a misspelt one was meant to be.
- `typos` recognises one-letter mistakes, and characters that word processors substitute.
"""
