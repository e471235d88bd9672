from django.urls import path

from jobs.composer.ondemand import views

urlpatterns = [
    path("", views.start, name="ondemand-start"),
    path("offer/", views.offer, name="ondemand-offer"),
    path("report/<cluster_id>/", views.report, name="ondemand-report"),
]
