"""Save as Template, and changing or deleting the templates that users keep on a cluster."""
