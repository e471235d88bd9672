"""The portal's own storage: a site's cache, and what is done when the disk is full."""
