"""The jobs that a job has submitted: what they mean for its state, and stopping them.

They are found and followed in `jobs.composer.markers`.
"""
