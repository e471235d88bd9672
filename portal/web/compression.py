"""Compresses the portal's own pages, styles and scripts. Users' files are sent as they are."""

from django.http import HttpRequest, HttpResponseBase
from django.middleware.gzip import GZipMiddleware

CONTENT_TYPES = ("text/html", "text/css", "text/javascript", "application/json")


class CompressText(GZipMiddleware):
    def process_response(
        self, request: HttpRequest, response: HttpResponseBase
    ) -> HttpResponseBase:
        is_ours = "attachment" not in response.get("Content-Disposition", "")
        if (
            is_ours
            and response.status_code == 200
            and response.get("Content-Type", "").startswith(CONTENT_TYPES)
        ):
            return super().process_response(request, response)
        return response
