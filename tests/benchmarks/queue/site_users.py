# ruff: noqa: F821
"""Run in a site's `manage shell`, with GROUPS and FILE set: a signed-in user for each name.

The users have no Unix accounts, so nothing must try to log in as them. Their checks are dated
tomorrow, and the sampling of their jobs' usage rests until then.
"""

import json
from datetime import timedelta
from pathlib import Path

from django.conf import settings
from django.contrib import auth
from django.contrib.auth.models import User
from django.http import HttpRequest
from django.utils import timezone

from jobs.clusters.models import Identity
from jobs.usage.models import SamplingStatus
from jobs.usage.samples import sampling
from portal.accounts.sessions import USER_BACKEND, SessionStore
from portal.accounts.sign_in.admission import PROVED_NAME

tomorrow, cookies = timezone.now() + timedelta(days=1), {}
is_resting = False
while not is_resting:  # A round that is under way would set its own time.
    with sampling.LEASES.hold("oakley") as is_resting:
        rest = {"rest_until": tomorrow.timestamp()}
        SamplingStatus.objects.update_or_create(cluster="oakley", defaults=rest)
for name, group in GROUPS.items():
    user = User.objects.create_user(name)
    Identity.objects.create(
        **{"user": user, "cluster": "oakley", "name": name, "groups": [name, "users", group]},
        **dict.fromkeys(("checked_at", "attempted_at"), tomorrow),
    )
    request = HttpRequest()
    request.session = SessionStore()
    auth.login(request, user, USER_BACKEND)
    request.session[PROVED_NAME] = name
    request.session.save()
    cookies[name] = f"{settings.SESSION_COOKIE_NAME}={request.session.session_key}"
Path(FILE).write_text(json.dumps(cookies))
