"""Settings. All that an operator may change comes from the environment; docs/operations.md lists it."""

import os
from datetime import timedelta
from pathlib import Path

import django_stubs_ext
from django.http.request import split_domain_port

from autoplatform import variables
from autoplatform.home import open_home, secret_key
from autoplatform.logs import is_no_probe

django_stubs_ext.monkeypatch()  # lets annotations such as ModelAdmin[Run] be evaluated

HOME = open_home()
os.environ["AUTOPLATFORM_HOME"] = str(HOME)  # tells the sandboxes what to hide
SECRET_KEY = secret_key(HOME)
DEBUG = False
ROOT_URLCONF = "autoplatform.urls"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"

# A worker that has not renewed its lease for this long is taken to be dead.
LEASE_SECONDS = variables.seconds("AUTOPLATFORM_LEASE_SECONDS", 15)
# Requests that wait for news hold a web thread each. The server has this many, and more for everything else.
MAX_WAITING_REQUESTS = 32
MAX_INSTANCES = variables.count("AUTOPLATFORM_MAX_INSTANCES", 5)
DATA_UPLOAD_MAX_MEMORY_SIZE = 10 * 1024 * 1024

_public = variables.public_url()
PUBLIC_URL = _public.geturl() if _public else "http://127.0.0.1:8000"  # `serve` puts its own address in place
ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]"]
if _public:
    ALLOWED_HOSTS.append(split_domain_port(_public.netloc)[0])
    CSRF_TRUSTED_ORIGINS = [PUBLIC_URL]
if _public and _public.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = _public.netloc
    SECURE_HSTS_SECONDS = 365 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
    AXES_CLIENT_IP_CALLABLE = "autoplatform.middleware.address_behind_proxy"
# Browsers share cookies between ports, so Django's default names would clash with other sites on localhost.
SESSION_COOKIE_NAME = "autoplatform_session"

INSTALLED_APPS = [
    "unfold",
    "django.contrib.admin.apps.SimpleAdminConfig",  # urls.py loads the pages, which commands do without
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.messages",
    "django.contrib.staticfiles",
    "axes",
    "django_q",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "approvals.ledger",
    "approvals",
    "runs",
    "autoplatform",
]

MIDDLEWARE = [
    "autoplatform.middleware.health",
    "autoplatform.middleware.limit_size",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "axes.middleware.AxesMiddleware",
]

CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "script-src": ["'self'", "'unsafe-eval'"],  # unfold's Alpine.js evaluates its attributes
        "style-src": ["'self'", "'unsafe-inline'"],
        "img-src": ["'self'", "data:"],
        "object-src": ["'none'"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"} for name in ("MinimumLength", "CommonPassword")
]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]  # a guesser locks out neither the user nor their neighbours
AXES_RESET_ON_SUCCESS = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_DISABLE_ACCESS_LOG = True  # sign-ins are on the ledger
AXES_ENABLE_ADMIN = AXES_VERBOSE = False

_package = Path(__file__).resolve().parent
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        # A wheel holds the templates inside the package; a checkout holds them beside it.
        "DIRS": [_package / "templates" if (_package / "templates").is_dir() else _package.parent / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True  # straight from the packages, with no collect step

LOGIN_REDIRECT_URL = "admin:index"
FILTERS_EMPTY_CHOICE_LABEL = "Any"
UNFOLD = {
    "SITE_TITLE": "autoplatform",
    "SITE_HEADER": "autoplatform",
    "SITE_SYMBOL": "check",
    "SITE_URL": None,
    "SITE_FAVICONS": [{"rel": "icon", "href": f"{STATIC_URL}runs/icon.svg"}],
    "STYLES": [f"{STATIC_URL}runs/base.css", f"{STATIC_URL}runs/work.css"],
    "SCRIPTS": [f"{STATIC_URL}runs/live.js"],
    "COLORS": {"primary": {"400": "#6cb0ff", "500": "#4a9bf5", "600": "#0b5fd0", "700": "#094fad"}},
    "DASHBOARD_CALLBACK": "runs.admin.home.dashboard",
    "ACCOUNT": {
        "navigation": [
            {"title": "Phone page", "link": "/phone/"},
            {"title": "API documentation", "link": "/api/v1/docs/"},
            {"title": "Change password", "link": "/admin/password_change/"},
        ]
    },
    "SIDEBAR": {"navigation": "runs.admin.navigation.sidebar"},
}

REST_FRAMEWORK = {
    "DEFAULT_SCHEMA_CLASS": "runs.api.openapi.Operation",
    "DEFAULT_AUTHENTICATION_CLASSES": [],  # never a session or a password; runs.api.base takes tokens
    "UNICODE_JSON": False,  # a file's name may hold what UTF-8 cannot
}
SPECTACULAR_SETTINGS = {
    "TITLE": "autoplatform",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SCHEMA_PATH_PREFIX": "/api/v1/",
    "SERVE_INCLUDE_SCHEMA": False,
    # Not the default hook, which names each set of choices: several models have a `state` of their own.
    "POSTPROCESSING_HOOKS": ["runs.api.openapi.let_any_json_be_null"],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
}

DATABASES = {"default": variables.database(HOME)}

# Leases, not the broker, bound and retry work, so its own timeout and retry are out of the way.
Q_CLUSTER = {
    "name": "autoplatform",
    "orm": "default",
    "broker_class": "autoplatform.server.broker.Broker",
    "poll": 0.25,  # for messages from other hosts; those from this one wake a worker at once
    "timeout": 24 * 3600,
    "retry": 4 * 24 * 3600,
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "text": {"()": "autoplatform.logs.TextFormatter"},
        "json": {"()": "autoplatform.logs.JsonFormatter"},
    },
    "handlers": {
        "stderr": {
            "class": "logging.StreamHandler",
            "formatter": variables.choice("AUTOPLATFORM_LOG_FORMAT", "text", "json"),
        }
    },
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {"django": {"level": "ERROR"}, "django.request": {"filters": [is_no_probe]}},
}
# For our own packages under `serve` and `worker`. Other commands speak for themselves.
SERVER_LOG_LEVEL = variables.choice("AUTOPLATFORM_LOG_LEVEL", "info", "debug", "warning", "error").upper()
