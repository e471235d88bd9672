"""A site's audit log: writing its events, and searching them."""
