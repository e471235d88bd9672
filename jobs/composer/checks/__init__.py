"""“Will it run?”: the checks of a job's script and options, their fixes, and the dry run.

The rules themselves are in `scheduler.checks`. To add a check, write it there and call it from
`JobChecks.report` in `job_checks`.
"""
