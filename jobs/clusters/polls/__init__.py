"""When a cluster is polled, and the copy of its nodes and queues that polls keep."""
