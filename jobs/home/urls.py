"""The addresses of the first page and of the search."""

from django.urls import path

from jobs.home.views import first_steps, page, search

urlpatterns = [
    path("", page.page, name="home"),
    path("home/ended/", page.ended, name="home-ended"),
    path("home/ended/clear/", page.clear_ended, name="home-clear-ended"),
    path("home/quota/", page.quota, name="home-quota"),
    path("home/job/", first_steps.job, name="home-job"),
    path("home/notebook/", first_steps.notebook, name="home-notebook"),
    path("home/terminal/", first_steps.terminal, name="home-terminal"),
    path("search/", search.page, name="search"),
    path("search/options/", search.options, name="search-options"),
    path("search/read/", search.read_clusters, name="search-read"),
]
