"""Job Options: the resources and other settings that a job asks its scheduler for.

To add a field, add it to `scheduler.model.requests.JobOptions`, to the form and one of the two
lists in `fields`, and to the API's `Options` in `jobs.composer.api.schemas`. Each adapter says
whether its scheduler has the option, and how that is written in a command.
"""
