"""Templates with a form: their parameters, a job's values for them, and sweeps over several."""
