"""Job templates: where they come from, their manifests, and how a form's values get into a job.

The built-in templates are in `builtin/`. Saving a job as a template is in
`jobs.composer.own_templates`.
"""
