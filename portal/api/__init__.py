"""Assembles the JSON API from the apps' routes, with bearer tokens and JSON error responses."""

import re
from functools import cache
from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import PermissionDenied, RequestDataTooBig, TooManyFieldsSent
from django.http import HttpRequest, HttpResponse
from ninja import NinjaAPI
from ninja.errors import HttpError, ValidationError
from ninja.openapi.schema import OpenAPISchema, get_schema
from ninja.operation import Operation
from ninja.security import HttpBearer

from jobs.active import api as active_api
from jobs.clusters import api as clusters_api
from jobs.composer import api as composer_api
from jobs.files import api as files_api
from jobs.interactive import api as interactive_api
from jobs.pages import non_utf8
from jobs.pages.responses import status_for
from jobs.terminal import api as terminal_api
from jobs.usage import api as usage_api
from portal.accounts import tokens
from portal.accounts.audit.middleware import audit_operation
from portal.accounts.authentication import Credential, identify
from portal.api.input_checks import StrictParser, refuse_unread_input
from scheduler.model.errors import ClusterError

MAX_VALIDATION_ERRORS = 20


class Token(HttpBearer):
    def authenticate(self, request: HttpRequest, token: str) -> User | None:
        try:
            user = identify(request, Credential.TOKEN)
        except tokens.Paused as pause:
            raise HttpError(401, str(pause)) from None
        if user:
            request.user = user
        return user


class Api(NinjaAPI):
    def get_openapi_schema(
        self, *, path_prefix: str | None = None, path_params: dict[str, Any] | None = None
    ) -> OpenAPISchema:
        return _openapi_schema(path_prefix or self.get_root_path(path_params or {}))

    def get_openapi_operation_id(self, operation: Operation) -> str:
        """Name an operation after its route, so that moving its code does not rename it."""
        route = re.sub(r"\{\w+:", "{", operation.path)  # Leave out the parameters' converters.
        return "_".join(re.findall(r"[a-z]+", f"{operation.methods[0]} {route}".lower()))


@cache  # Anyone may ask for it, and it is slow to build.
def _openapi_schema(path_prefix: str) -> OpenAPISchema:
    return get_schema(api, path_prefix)


api = Api(
    title="Jobdeck",
    version="1",
    urls_namespace="api",
    auth=Token(),
    docs_url=None,
    parser=StrictParser(),
)
api.add_decorator(refuse_unread_input)
api.add_decorator(audit_operation, mode="view")
for routes in (
    *clusters_api.routers,
    *composer_api.routers,
    *files_api.routers,
    *usage_api.routers,
    *interactive_api.routers,
    *terminal_api.routers,
    # These come last, because the route of an entry's actions also matches its other routes.
    *active_api.routers,
):
    api.add_router("", routes)


@api.exception_handler(ClusterError)
def on_cluster_error(request: HttpRequest, problem: ClusterError) -> HttpResponse:
    return _detail(request, non_utf8.readable(str(problem)), status_for(problem))


@api.exception_handler(PermissionDenied)
def on_permission_denied(request: HttpRequest, problem: PermissionDenied) -> HttpResponse:
    return _detail(request, str(problem), 403)


@api.exception_handler(RequestDataTooBig)
def on_large_body(request: HttpRequest, problem: RequestDataTooBig) -> HttpResponse:
    return _detail(request, "The request's body is too large.", 413)


@api.exception_handler(TooManyFieldsSent)
def on_long_query(request: HttpRequest, problem: TooManyFieldsSent) -> HttpResponse:
    return _detail(request, "The request has too many parameters.", 413)


@api.exception_handler(HttpError)
def on_http_error(request: HttpRequest, problem: HttpError) -> HttpResponse:
    # Django Ninja wraps whatever the parser raises in a 400.
    if isinstance(problem.__cause__, ClusterError):
        return on_cluster_error(request, problem.__cause__)
    return _detail(request, str(problem), problem.status_code)


@api.exception_handler(ValidationError)
def on_validation_error(request: HttpRequest, problem: ValidationError) -> HttpResponse:
    return api.create_response(
        request, {"detail": problem.errors[:MAX_VALIDATION_ERRORS]}, status=422
    )


def _detail(request: HttpRequest, message: str, status: int) -> HttpResponse:
    return api.create_response(request, {"detail": message}, status=status)
