"""Who a user is on each cluster, whether they may use it, and what they see of it."""
