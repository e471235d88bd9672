"""The transport to another machine, which needs only sshd, bash and the GNU tools there.

- `transport` has `SshTransport`, and `remote_process` runs one script on one of its channels.
- `remote_stream` keeps a bash running on one, for the relay.
- `remote_files` has the file operations.
- `connections` shares one logged-in connection between threads.
- `logins` has the ways to log in: as the person who started Jobdeck, or with a certificate.
- `openssh` reads ~/.ssh/config and known_hosts with OpenSSH's own tools.
- `network` reaches a server, directly or through jump hosts.
"""

from scheduler.transports.ssh.errors import HostKeyProblem, LoginRefused, SignInNeeded
from scheduler.transports.ssh.logins.base import Ask, Login, Prompt, Question, QuestionKind
from scheduler.transports.ssh.logins.certificates import UNIX_NAME, Authority, CertificateLogin
from scheduler.transports.ssh.logins.passwords import verify_password
from scheduler.transports.ssh.logins.personal import DESTINATION, PersonalLogin
from scheduler.transports.ssh.transport import SshTransport

__all__ = [
    "DESTINATION",
    "UNIX_NAME",
    "Ask",
    "Authority",
    "CertificateLogin",
    "HostKeyProblem",
    "Login",
    "LoginRefused",
    "PersonalLogin",
    "Prompt",
    "Question",
    "QuestionKind",
    "SignInNeeded",
    "SshTransport",
    "verify_password",
]
