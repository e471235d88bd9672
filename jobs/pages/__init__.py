"""What the pages and API routes of all the apps share."""
