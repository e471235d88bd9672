"""The routes for runs: submitting and stopping, and what each run has done."""
