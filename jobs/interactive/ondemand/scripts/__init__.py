"""Makes the scripts of a template from those of an app."""
