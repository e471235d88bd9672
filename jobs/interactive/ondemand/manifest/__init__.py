"""Makes the keys of a template's manifest from an app's manifest, form and submit.yml."""
