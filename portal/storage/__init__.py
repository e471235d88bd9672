"""The portal's own storage: a site's cache, static files, and the handling of a full disk."""
