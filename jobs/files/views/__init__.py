"""The pages and dialogs of Files. Most views are given a `Workspace` and the query's `path`."""
