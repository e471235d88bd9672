"""A site's database backend. Django looks for it in `base`."""
