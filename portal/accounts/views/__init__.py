"""The pages for signing in and out, API tokens and the audit log."""
