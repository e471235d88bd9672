"""The life of a run: submitting it, following it in the queue, stopping it and running it again.

`submission` stores the request to submit. `submit_worker` carries it out, with `preparation`.
`following` and `recording` then update the run after each poll.
"""
