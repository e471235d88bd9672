from django.urls import include, path
from django.views.generic import RedirectView

from portal import views
from portal.api import api

urlpatterns = [
    path("", RedirectView.as_view(pattern_name="composer:list"), name="home"),
    path("healthz", views.health, name="health"),
    path("jobs/", include("jobs.composer.urls")),
    path("", include("jobs.active.urls")),
    path("clusters/", include("jobs.clusters.urls")),
    path("", include("portal.accounts.urls")),
    path("api/v1/", api.urls),
]
