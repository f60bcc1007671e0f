"""The product's settings, on a throwaway home and a real database file."""

import atexit
import os
import shutil
import tempfile

_home = tempfile.mkdtemp(prefix="autoplatform-tests-")
atexit.register(shutil.rmtree, _home, ignore_errors=True)
os.environ["AUTOPLATFORM_HOME"] = _home
for _name in ("OPENAI_API_KEY", "OPENAI_BASE_URL", "AUTOPLATFORM_MODEL", "AUTOPLATFORM_TOKEN"):
    os.environ.pop(_name, None)

from autoplatform.settings import *  # noqa: E402, F403
from autoplatform.settings import DATABASES, INSTALLED_APPS  # noqa: E402

DATABASES["default"]["TEST"] = {
    "NAME": f"test_{os.getpid()}" if "DATABASE_URL" in os.environ else f"{_home}/test.sqlite3"
}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
INSTALLED_APPS = [*INSTALLED_APPS, "tests.support"]  # for its flush command
