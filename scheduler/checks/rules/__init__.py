"""The checks themselves, one family to a module. My Jobs calls them from `jobs.composer.checks`.

- `directives` finds directives that are misspelt, misplaced or ignored.
- `pasted_characters` finds curly quotes, long dashes and odd spaces in commands.
- `resources` finds queues, accounts and nodes that the cluster does not have.
- `missing_files` finds programs and input files that are missing or cannot be used.
- `log_directories` finds directories for output files that do not exist.
"""
