"""The routes for jobs: making and changing them, and their files, values and projects."""
