"""Django's settings. Those that can be changed are read from environment variables."""

import hashlib
from pathlib import Path
from typing import Any

from csp.constants import NONE, SELF, UNSAFE_INLINE

from portal.settings import environment, site_variables
from portal.settings.site import pooled

DATA_DIR = environment.data_directory()
SITE = site_variables.from_environment(DATA_DIR)
CONFIG_FILE = environment.config_file()
CENTRE_FILE = environment.centre_file(CONFIG_FILE)
CENTRE_FILE_IS_REQUIRED = bool(environment.path("JOBDECK_CENTRE"))
SITE_TEMPLATES_DIR = environment.path("JOBDECK_TEMPLATES_DIR")
EDITOR_LIMIT_BYTES = environment.size("JOBDECK_EDITOR_LIMIT", "12 MiB")
COPY_LIMIT_BYTES = environment.size("JOBDECK_COPY_LIMIT", "1 GiB")
UPLOAD_LIMIT_BYTES = environment.size("JOBDECK_UPLOAD_LIMIT", "0 B") or None
USAGE_DAYS = environment.days("JOBDECK_USAGE_DAYS", 400)
HISTORY_DAYS = environment.days("JOBDECK_HISTORY_DAYS", 400)
MAIL_DOMAIN = SITE.mail.domain if SITE and SITE.mail else ""

# A wheel has templates/, static/ and manual/ inside this package; a checkout has them beside it.
_package = Path(__file__).parents[1]
_assets = _package if (_package / "templates").is_dir() else _package.parent

DEBUG = False
SECRET_KEY = environment.secret_key(DATA_DIR)
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
ROOT_URLCONF = "portal.urls"
WEBSOCKET_URLCONF = "portal.server.routes"
WSGI_APPLICATION = "portal.wsgi.application"

INSTALLED_APPS = [
    "portal",
    "portal.accounts",
    "jobs.home",
    "jobs.help_desk",
    "jobs.in_use",
    "jobs.interactive",
    "jobs.terminal",
    "jobs.composer",
    "jobs.files",
    "jobs.usage",
    "jobs.software",
    "jobs.active",
    "jobs.centre",
    "jobs.clusters",
    "jobs.background",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_ace",
    "django_htmx",
]

MIDDLEWARE = [
    "portal.web.proxy.behind_proxy",
    "django.middleware.security.SecurityMiddleware",
    "portal.web.compression.CompressText",
    "portal.storage.static_files.StaticFiles",
    "portal.web.manual.serve_manual",
    "portal.web.middleware.disable_caching",
    "portal.web.middleware.limit_file_requests",
    "portal.web.middleware.free_space_for_deletion",
    "csp.middleware.CSPMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "portal.web.middleware.keep_newer_session",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "portal.accounts.middleware.SignInRequired",
    "portal.accounts.audit.middleware.RecordActions",
    "django.contrib.messages.middleware.MessageMiddleware",
    "portal.web.errors.ClusterErrorMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "builtins": [
                "django.contrib.humanize.templatetags.humanize",
                "django.templatetags.static",
                "jobs.centre.template_tags",
                "jobs.pages.cached_templates",
                "jobs.pages.template_tags",
                "portal.web.manual",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
                "portal.context_processors.base_template",
            ],
        },
    }
]

DATABASES: dict[str, dict[str, Any]] = {
    "default": {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": DATA_DIR / "jobdeck.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            "transaction_mode": "IMMEDIATE",
            "timeout": 30,
            "init_command": "PRAGMA journal_mode=WAL",
        },
    }
}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
BROKER_URL = "memory://localhost/"
CHANGES_REDIS_URL = ""  # Without Redis, notices of changes stay in the process.

LOGIN_URL = "sign-in"
SESSION_ENGINE = "portal.accounts.sessions"
# A session names its backend, and those from release 0.2.0 name the second.
AUTHENTICATION_BACKENDS = [
    "portal.accounts.sessions.UserBackend",
    "django.contrib.auth.backends.ModelBackend",
]
MESSAGE_STORAGE = "django.contrib.messages.storage.session.SessionStorage"
CSRF_FAILURE_VIEW = "portal.web.errors.csrf_failure"
# Browsers share cookies between the ports of a host, so each portal names its own.
_instance = hashlib.sha256(SECRET_KEY.encode()).hexdigest()[:8]
SESSION_COOKIE_NAME = f"jobdeck-session-{_instance}"
CSRF_COOKIE_NAME = f"jobdeck-csrf-{_instance}"
KNOWN_BROWSER_COOKIE_NAME = f"jobdeck-browser-{_instance}"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": [SELF],  # It covers WebSockets to the same host and port.
        "script-src": [SELF],
        "style-src": [SELF, UNSAFE_INLINE],  # The editor positions its lines with style attributes.
        "img-src": [SELF, "data:"],
        "object-src": [NONE],
        "base-uri": [NONE],
        "frame-ancestors": [NONE],
    }
}

STATIC_URL = "static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True
MANUAL_DIR = _assets / "manual"

USE_I18N = False
TIME_ZONE = None  # Pages show times in the browser's zone, and logs in the machine's.

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "filters": {"full_disk": {"()": "portal.storage.full_disk.FullDiskLogFilter"}},
    "handlers": {
        "console": {
            "class": "logging.StreamHandler",
            "formatter": "plain",
            "filters": ["full_disk"],
        }
    },
    "root": {"handlers": ["console"], "level": "WARNING"},
    "loggers": {
        "django": {"handlers": [], "level": "ERROR"},
        # The 400 response explains the mistake.
        "django.security.DisallowedHost": {"level": "CRITICAL"},
        "paramiko": {"level": "CRITICAL"},  # Its failures reach users as messages.
    },
}

if SITE:
    # A process has ten connections at most. One is kept for renewing leases, which cannot wait.
    DATABASES = {
        "default": pooled(SITE.database, min_size=1, max_size=9),
        "leases": pooled(SITE.database, min_size=0, max_size=1),
    }
    BROKER_URL = CHANGES_REDIS_URL = SITE.redis_url
    CACHES = {"default": {"BACKEND": "portal.storage.cache.SiteCache", "LOCATION": SITE.redis_url}}

    ALLOWED_HOSTS.append(SITE.url.hostname or "")
    FORCE_SCRIPT_NAME = SITE.prefix
    STATIC_URL = f"{SITE.prefix}/static/"
    CSRF_TRUSTED_ORIGINS = [SITE.origin]
    SESSION_COOKIE_AGE = 12 * 3600
    SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = SITE.prefix or "/"

    SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = SITE.is_secure
    # portal.web.proxy drops this header unless a trusted proxy has sent it.
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = SITE.url.netloc
    SECURE_REDIRECT_EXEMPT = ["^" + f"{SITE.prefix}/(healthz|metrics)$".lstrip("/")]
    SECURE_HSTS_SECONDS = 180 * 86400
    # HSTS for subdomains and HSTS preloading would affect the centre's other hosts too.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]

if SITE and SITE.apps_url and SITE.is_secure:
    # An app's script could set a cookie for the whole domain. Browsers refuse that for a name with
    # this prefix, which demands the root path.
    SESSION_COOKIE_NAME = f"__Host-{SESSION_COOKIE_NAME}"
    CSRF_COOKIE_NAME = f"__Host-{CSRF_COOKIE_NAME}"
    KNOWN_BROWSER_COOKIE_NAME = f"__Host-{KNOWN_BROWSER_COOKIE_NAME}"
    SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = "/"

if SITE and SITE.mail:
    EMAIL_HOST, EMAIL_PORT = SITE.mail.host, SITE.mail.port
    EMAIL_HOST_USER, EMAIL_HOST_PASSWORD = SITE.mail.user, SITE.mail.password
    EMAIL_USE_TLS = SITE.mail.scheme == "smtp+tls"
    EMAIL_USE_SSL = SITE.mail.scheme == "smtp+ssl"
    EMAIL_TIMEOUT = 20
    DEFAULT_FROM_EMAIL = SITE.mail.sender
