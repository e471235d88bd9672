pytest_plugins = ["tests.support.slurm"]
