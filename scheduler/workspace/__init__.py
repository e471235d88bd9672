"""What Jobdeck does with a job's directory, on top of any transport's files.

- `folder` keeps every change inside the directory.
- `text_files` reads and saves text, and `logs` finds and follows output files.
- `copying`, `copy_links` and `copy_permissions` plan and make copies.
- `git_ignore` and `secret_files` find the files that a copy should leave out.
- `git_status` keeps Jobdeck's own changes out of `git status`.
- `written_files` finds the files that were written while a job ran.
- `zip_archive` streams a directory as a zip, and `quota` reads disk quotas.
- `mkdir_with_permissions` makes a directory that is no more open than another.
"""
