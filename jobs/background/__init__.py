"""What all background work shares: sending tasks, leases, and the fair queue.

A request stores what the user wants in the database and sends a task. The worker holds a lease
while it works. If the message is lost or the worker dies, recovery sends the task again.
"""
