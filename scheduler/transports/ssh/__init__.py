"""The transport to another machine, which needs only sshd, bash and the GNU tools there.

- `transport` has `SshTransport`, and `remote_process` runs one script on one of its channels.
- `remote_files` has the file operations.
- `connections` shares one logged-in connection between threads.
- `logins` has the ways to log in: as the person who started Jobdeck, or with a certificate.
- `openssh` is the SSH client of a personal portal, and `paramiko_client` is that of a site.
- `links` defines what both offer, and `questions` what a login may ask of a person.
"""

from scheduler.transports.ssh.errors import HostKeyProblem, LoginRefused, SignInNeeded
from scheduler.transports.ssh.logins.base import Login
from scheduler.transports.ssh.logins.certificates import UNIX_NAME, Authority, CertificateLogin
from scheduler.transports.ssh.logins.passwords import verify_password
from scheduler.transports.ssh.logins.personal import DESTINATION, PersonalLogin
from scheduler.transports.ssh.questions import Ask, Prompt, Question, QuestionKind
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
