"""What the built-in queue knows about jobs, their requests and the machine that runs them."""
