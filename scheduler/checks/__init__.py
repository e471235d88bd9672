"""The checks that tell, before a job is submitted, whether it will run.

- `rules` has one module for each family of checks. A new check goes there.
- `analysis` works out what a script needs and asks for, so that the rules can test it.
- `findings` defines what a check reports, and the fixes that it can offer.
- `dry_run_findings` combines the findings with the result of the scheduler's dry run.
"""
