"""The list in My Jobs, and the heading, overview and buttons of one job's page."""
