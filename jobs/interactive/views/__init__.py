"""The pages of Apps."""
