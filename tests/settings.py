"""The real settings, on throw-away data and with none of the developer's own configuration."""

import atexit
import gc
import os
import shutil
import tempfile

# At the usual 700, a sixth of the time for importing and collecting goes to looking for garbage.
gc.set_threshold(50_000)

for name in list(os.environ):
    if name.startswith("JOBDECK_") and not name.startswith("JOBDECK_TEST_"):
        del os.environ[name]
os.environ["JOBDECK_DATA_DIR"] = tempfile.mkdtemp(prefix="jobdeck-tests-")
atexit.register(shutil.rmtree, os.environ["JOBDECK_DATA_DIR"], ignore_errors=True)

from portal.settings.django_settings import *  # noqa: E402, F403
from portal.settings.django_settings import DATA_DIR, DATABASES  # noqa: E402
from portal.settings.site import pooled  # noqa: E402

CONFIG_FILE = None
CENTRE_FILE = DATA_DIR / "centre.toml"
# Or each test client would first index a thousand static files.
WHITENOISE_AUTOREFRESH = True
# On disk, because tests of simultaneous requests need SQLite's real locking.
DATABASES["default"]["TEST"] = {"NAME": DATA_DIR / "test.sqlite3"}
DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"

if os.environ.get("JOBDECK_TEST_DATABASE") == "postgresql":
    # tests.support.session.passes starts the server, and adds its port and password.
    _database = {"HOST": "127.0.0.1", "NAME": "jobdeck", "USER": "jobdeck"}
    DATABASES["default"] = pooled(_database, min_size=1, max_size=9)
