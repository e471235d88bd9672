from django.urls import path

from jobs.composer.views import ondemand

urlpatterns = [
    path("", ondemand.start, name="ondemand-start"),
    path("offer/", ondemand.offer, name="ondemand-offer"),
    path("report/<cluster_id>/", ondemand.report, name="ondemand-report"),
]
