"""The first page, its buttons, and the search."""
