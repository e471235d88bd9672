"""My Jobs: the jobs that users make in Jobdeck, with their runs, files and templates.

`views` and `api` take requests, and `tasks` has the Celery tasks. The other packages are the
services that those call, each named for its subject. For example, the fields of Job Options are in
`options`, and the checks of a script are put together in `checks`.
"""
