"""Imports a user's jobs and templates from Open OnDemand's Job Composer.

`importing` runs an import. It reads the `database`, makes jobs in `workflows` and copies templates
in `template_copies`.
"""
