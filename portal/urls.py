"""The portal's root URLs, which include those of the apps and the API."""

from django.urls import include, path

from portal.api import api
from portal.web import monitoring

handler400 = "portal.web.errors.bad_request"
handler500 = "portal.web.errors.server_error"

urlpatterns = [
    path("", include("jobs.home.urls")),
    path("healthz", monitoring.health, name="health"),
    path("metrics", monitoring.metrics, name="metrics"),
    path("jobs/", include("jobs.composer.urls")),
    path("", include("jobs.active.urls")),
    path("clusters/", include("jobs.clusters.urls")),
    path("", include("jobs.usage.urls")),
    path("clusters/", include("jobs.software.urls")),
    path("", include("jobs.files.urls")),
    path("apps/", include("jobs.interactive.urls")),
    path("terminal/", include("jobs.terminal.urls")),
    path("ask-for-help/", include("jobs.help_desk.urls")),
    path("", include("jobs.centre.urls")),
    path("in-use/", include("jobs.in_use.urls")),
    path("logins/", include("portal.logins.urls")),
    path("", include("portal.accounts.urls")),
    path("api/v1/", api.urls),
]
