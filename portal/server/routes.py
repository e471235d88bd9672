"""The addresses of the WebSockets. Add one with `route`, which takes what Django's `path` takes."""

from django.urls import URLPattern

urlpatterns: list[URLPattern] = []
