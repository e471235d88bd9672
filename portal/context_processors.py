"""Gives every template the variables that base.html needs for the page's header and notices."""

from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.db.models import QuerySet
from django.http import HttpRequest

from jobs.clusters.config import registry
from jobs.clusters.users import access
from jobs.composer import notifications
from jobs.interactive.sessions import notices
from jobs.pages.websockets import socket_path
from jobs.prepared_queries import Prepared
from portal.accounts import old_tabs
from portal.logins import login_nodes
from portal.settings.site import SignIn


def base_template(request: HttpRequest) -> dict[str, Any]:
    """Return the variables of base.html.

    The costly ones are functions, so that a fragment which does not use them makes no query.
    """
    site, user = settings.SITE, getattr(request, "user", None)
    is_on_clusters = getattr(request.resolver_match, "app_name", "") == "clusters"
    return {
        "is_personal": not site,
        "has_terminals": lambda: not site or any(each.terminals for each in registry.configured()),
        "page_user": lambda: old_tabs.page_user(user) if isinstance(user, User) else "",
        "changes_path": lambda: socket_path("changes"),
        "is_admin": lambda: isinstance(user, User) and access.is_admin(user),
        # Without a sign-out address, the proxy would sign the user in again at once.
        "can_sign_out": not (site and site.sign_in is SignIn.HEADER and not site.sign_out_url),
        # The first login node is added on the Clusters page, so that page watches even when there
        # is none yet.
        "watches_logins": lambda: not site and (is_on_clusters or bool(login_nodes.ssh_clusters())),
        "awaits_notifications": lambda: isinstance(user, User) and bool(_awaited(user.pk)),
        "logins_waiting": login_nodes.waiting_for_sign_in,
    }


@Prepared
def _awaited(user_id: int) -> QuerySet[Any, Any]:
    """Find one of the things of which the user's browser is to be notified."""
    user = User(pk=user_id)
    of_jobs, of_apps = notifications.not_yet_shown(user), notices.awaited(user)
    return of_jobs.values("pk").union(of_apps.values("pk"), all=True)[:1]
