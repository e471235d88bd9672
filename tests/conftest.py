pytest_plugins = ["tests.support.slurm", "tests.support.sshd"]
