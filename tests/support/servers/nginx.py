"""A real nginx with TLS, configured by the file that admins are given."""

import re
import ssl
import subprocess

from tests.support.paths import REPOSITORY
from tests.support.servers.process import Process
from tests.support.session.requirements import need_program
from tests.support.waiting import is_listening

PROXY_ADDRESS = "127.0.0.2"  # nginx's, so that a test's own requests come from elsewhere
# Where nginx signs users in, it leaves a request with an API token to the portal.
TOKENS_PASS = 'map $http_authorization $realm { default site; "~^Bearer " off; }'
PROXY_PASS = "proxy_pass http://127.0.0.1:8642;"


class Nginx(Process):
    """With deploy/nginx.conf. `passwords` makes it sign users in, and name them in the header.

    `changes` maps other texts in that file to what replaces them. It also serves apps at
    apps.localhost and below, with deploy/nginx-apps.conf. With `more_ports`, it takes the web
    servers in turn, by the lines in docs/admins/several-machines.md.
    """

    def __init__(
        self, directory, port, upstream_port, prefix, passwords=None, changes=None, more_ports=()
    ):
        self.certificate, key = directory / "certificate.pem", directory / "key.pem"
        make = [need_program("openssl"), "req", "-x509", "-nodes", "-newkey", "ec"]
        make += ["-pkeyopt", "ec_paramgen_curve:P-256"]
        make += ["-subj", "/CN=localhost", "-addext", "subjectAltName=IP:127.0.0.1"]
        subprocess.run(
            [*make, "-out", self.certificate, "-keyout", key], check=True, capture_output=True
        )
        upstream, proxy_pass = _passing_to([upstream_port, *more_ports])
        changes = {
            "listen 443": f"listen 127.0.0.1:{port}",
            "/etc/ssl/certs/hpc.example.edu.pem": str(self.certificate),
            "/etc/ssl/private/hpc.example.edu.key": str(key),
            "location /jobdeck/": f"location {prefix}/",
            PROXY_PASS: f"{proxy_pass} proxy_bind {PROXY_ADDRESS};",
            **(changes or {}),
        }
        if passwords:
            lines = [f"{name}:{{PLAIN}}{password}\n" for name, password in passwords.items()]
            (directory / "users").write_text("".join(lines))
            changes['X-Remote-User "";'] = (
                "X-Remote-User $remote_user; auth_basic $realm; auth_basic_user_file users;"
            )
        server = replaced((REPOSITORY / "deploy/nginx.conf").read_text(), changes)
        apps = {
            "listen 443": f"listen 127.0.0.1:{port}",
            "server_name *.apps.example.edu": "server_name .apps.localhost",
            "/etc/ssl/certs/apps.example.edu.pem": str(self.certificate),
            "/etc/ssl/private/apps.example.edu.key": str(key),
            PROXY_PASS: changes[PROXY_PASS],
        }
        server += replaced((REPOSITORY / "deploy/nginx-apps.conf").read_text(), apps)
        kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
        scratch = "".join(f"{kind}_temp_path {kind};" for kind in kinds)
        (directory / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; error_log stderr;\n"
            "worker_rlimit_nofile 8192; events { worker_connections 4096; }\n"
            f"http {{ access_log off; {scratch}\n{TOKENS_PASS}\n{upstream}{server}}}"
        )
        argv = [need_program("nginx"), "-e", "stderr", "-p", directory, "-c", "nginx.conf"]
        super().__init__(argv, directory / "nginx.log", lambda _: is_listening(port))

    @property
    def trust(self):
        """For httpx's `verify`."""
        return ssl.create_default_context(cafile=self.certificate)


def _passing_to(ports):
    """The upstream block, if one is needed, and what replaces the line `PROXY_PASS`."""
    if len(ports) == 1:
        return "", f"proxy_pass http://127.0.0.1:{ports[0]};"
    guide = (REPOSITORY / "docs/admins/several-machines.md").read_text()
    upstream, proxy_pass = re.findall(r"```nginx\n(.*?)```", guide, re.DOTALL)
    machines = re.findall(r"[\d.]+:8642", upstream)
    ours = [f"127.0.0.1:{port}" for port in ports]
    return replaced(upstream, dict(zip(machines, ours, strict=True))), proxy_pass


def replaced(text, changes):
    for old, new in changes.items():
        assert old in text, f"{old!r} is not in {text}"
        text = text.replace(old, str(new))
    return text
