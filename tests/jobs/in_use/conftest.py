from tests.jobs.terminal.conftest import attach

__all__ = ["attach"]
