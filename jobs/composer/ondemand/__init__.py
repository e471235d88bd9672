"""Brings a user's jobs and templates over from Open OnDemand's Job Composer."""
