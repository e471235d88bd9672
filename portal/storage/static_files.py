"""Serves the static files, without first preparing a response for each of them.

Nearly all of them are the editor's modes and themes, which are seldom asked for.
"""

from typing import Any

from django.http import HttpRequest, HttpResponse
from whitenoise.middleware import WhiteNoiseMiddleware


class StaticFiles(WhiteNoiseMiddleware):  # type: ignore[misc]
    """WhiteNoise, which lists the files at the start, but prepares each at its first request."""

    def __init__(self, get_response: Any) -> None:
        self._found: dict[str, tuple[str, Any]] = {}
        super().__init__(get_response)

    def add_file_to_dictionary(self, url: str, path: str, stat_cache: Any = None) -> None:
        self._found[url] = path, stat_cache

    def __call__(self, request: HttpRequest) -> HttpResponse:
        url = request.path_info
        if url in self._found and url not in self.files:
            super().add_file_to_dictionary(url, *self._found[url])
        response: HttpResponse = super().__call__(request)
        return response
