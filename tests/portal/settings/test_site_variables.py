"""A site's variables: each mistake is named, with the way to write it."""

import subprocess

import pytest
from django.core.exceptions import ImproperlyConfigured
from django.http import HttpResponse

from portal.settings import site_variables
from portal.web import proxy
from tests.support.paths import JOBDECK
from tests.support.portals.site import UNCONNECTED_SITE


@pytest.fixture
def read(monkeypatch, tmp_path):
    def with_changes(**changes):
        for name, value in (UNCONNECTED_SITE | changes).items():
            monkeypatch.setenv(name, value)
        return site_variables.from_environment(tmp_path)

    return with_changes


def test_values_as_people_type_them(read):
    found = read(JOBDECK_ADMINS=" ada, @domain admins,")
    assert (found.origin, found.prefix) == ("https://hpc.example.edu", "/jobdeck")
    assert found.admins == ("ada", "@domain admins")
    assert found.database["PASSWORD"] == "p@ss"
    assert "p@ss" not in repr(found)


@pytest.mark.parametrize(
    ("name", "value", "reason"),
    [
        ("JOBDECK_URL", "http://hpc.example.edu", "https://"),
        ("JOBDECK_URL", "hpc.example.edu", "https://"),
        ("JOBDECK_URL", "https://hpc.example.edu/a?b", "plain path"),
        ("JOBDECK_URL", "https://hpc.example.edu:port", "Port"),
        ("JOBDECK_APPS_URL", "https://hpc.example.edu:8443", "another host name"),
        ("JOBDECK_APPS_URL", "https://apps.example.edu/apps", "only a host"),
        ("JOBDECK_APPS_URL", "http://*.apps.example.edu", "https://"),
        ("JOBDECK_SIGN_IN", "ldap", "not a way to sign in"),
        ("JOBDECK_TRUSTED_PROXIES", "", "is not set"),
        ("JOBDECK_TRUSTED_PROXIES", "proxy.example.edu", "IPv4 or IPv6"),
        ("JOBDECK_ADDRESSES", ",", "at least one"),
        ("JOBDECK_ACCOUNT_RULE", ".+@example.edu", "parentheses"),
        ("JOBDECK_ACCOUNT_RULE", "(", "unterminated"),
        ("JOBDECK_MIN_UID", "0", "above 0"),
        ("JOBDECK_SIGN_IN_HEADER", "REMOTE_USER", "dropped"),
        ("JOBDECK_SIGN_OUT_URL", "logout", "https://"),
        ("DATABASE_URL", "sqlite:///jobdeck.db", "PostgreSQL"),
        ("REDIS_URL", "memory://", "Redis"),
        ("REDIS_URL", "redis://redis.example.edu/0", "needs a password"),
    ],
)
def test_mistake_names_the_variable_and_the_fix(read, name, value, reason):
    with pytest.raises(ImproperlyConfigured, match=f"^{name}.*{reason}.*Write it like {name}="):
        read(**{name: value})


def test_claim_that_people_choose_themselves_is_refused(read):
    with pytest.raises(ImproperlyConfigured, match=r"JOBDECK_OIDC_CLAIM: .* sign in as anyone"):
        read(JOBDECK_SIGN_IN="oidc", JOBDECK_OIDC_CLAIM="nickname")


def test_all_that_is_missing_is_said_at_once(read):
    with pytest.raises(ImproperlyConfigured) as refusal:
        read(JOBDECK_SIGN_IN="oidc", REDIS_URL="")
    assert [line.split()[0] for line in str(refusal.value).splitlines()] == [
        "REDIS_URL",
        *(f"JOBDECK_OIDC_{name}" for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET", "CLAIM")),
    ]


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("10.0.0.1", "198.51.100.9", "198.51.100.9"),
        ("::ffff:10.0.0.1", "203.0.113.1, 198.51.100.9, 10.0.0.2", "198.51.100.9"),
        ("192.0.2.1", "198.51.100.9", "192.0.2.1"),
    ],
)
def test_clients_address_is_the_last_that_no_trusted_proxy_has(
    read, settings, rf, peer, forwarded, client
):
    settings.SITE = read()
    scheme = {"HTTP_X_FORWARDED_PROTO": "https"} if settings.SITE.trusts(peer) else {}
    request = rf.get("/jobdeck/jobs/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded, **scheme)
    assert proxy.behind_proxy(lambda _: HttpResponse())(request).status_code == 200
    assert (request.META["REMOTE_ADDR"], request.path_info) == (client, "/jobs/")


@pytest.mark.parametrize(
    ("peer", "changes", "said"),
    [
        ("10.0.0.1", {"X-Forwarded-For": None}, "must send X-Forwarded-For, which"),
        ("10.0.0.1", {"X-Forwarded-Proto": None}, "must send X-Forwarded-Proto, which"),
        ("10.0.0.1", {"X-Forwarded-For": None, "X-Forwarded-Proto": None}, "For and X-Forwarded"),
        ("10.0.0.1", {"Host": "alias.example.edu"}, "not the host in JOBDECK_URL"),
        ("192.0.2.1", {}, "192.0.2.1, which is not in JOBDECK_TRUSTED_PROXIES"),
        ("192.0.2.1", {"X-Forwarded-Proto": None}, "not in JOBDECK_TRUSTED_PROXIES"),
    ],
)
def test_mistake_in_the_proxy_is_named(read, settings, rf, peer, changes, said):
    settings.SITE, settings.SECURE_SSL_REDIRECT = read(), True
    sent = {"X-Forwarded-For": "198.51.100.9", "X-Forwarded-Proto": "https"} | changes
    headers = {name: value for name, value in sent.items() if value}
    request = rf.get("/jobdeck/jobs/", REMOTE_ADDR=peer, headers=headers)
    response = proxy.behind_proxy(lambda _: HttpResponse())(request)
    assert response.status_code == 400
    assert said in response.text


def test_data_that_cannot_be_read_is_explained(tmp_path):
    (tmp_path / "secret-key").mkdir()
    env = UNCONNECTED_SITE | {"JOBDECK_DATA_DIR": str(tmp_path), "HOME": str(tmp_path)}
    refused = subprocess.run([JOBDECK, "check"], env=env, capture_output=True, text=True)
    assert refused.stderr.startswith(f"Error: {tmp_path}/secret-key: Is a directory.")
