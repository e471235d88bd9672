"""Where the checkout and the tests' tools are."""

import sys
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
TOOLS = REPOSITORY / ".tools"  # .ci/test-tools fills it
JOBDECK = str(Path(sys.executable).with_name("jobdeck"))
