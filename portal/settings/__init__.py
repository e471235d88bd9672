"""Django's settings, a site's settings, and how both are read from the environment."""
