"""Home: the first page, and the search box that every page has.

It reads what the other apps know. It stores only which ended jobs each user has been shown.
"""
