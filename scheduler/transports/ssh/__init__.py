"""Commands and files on another machine, which needs only sshd, bash and the GNU tools."""

from scheduler.transports.ssh.certificates import UNIX_NAME, Authority, CertificateLogin
from scheduler.transports.ssh.errors import HostKeyProblem, LoginRefused, SignInNeeded
from scheduler.transports.ssh.login import Ask, Login, Prompt, Question, QuestionKind
from scheduler.transports.ssh.passwords import verify_password
from scheduler.transports.ssh.personal import DESTINATION, PersonalLogin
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
