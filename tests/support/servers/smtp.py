"""A real mail server on loopback, which a test can have refuse a message or lose its answer."""

from contextlib import contextmanager
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller

from tests.support.waiting import free_port


class Mailbox(list):
    answer = ""  # With this, a message is refused.
    hangs_up = False  # With this, a message is taken but not confirmed.

    async def handle_DATA(self, server, session, envelope):
        if self.answer:
            return self.answer
        self.append(message_from_bytes(envelope.content, policy=policy.default))
        self.recipients = envelope.rcpt_tos
        if self.hangs_up:
            server.transport.abort()
        return "250 OK"


@contextmanager
def mail_server():
    mailbox = Mailbox()
    mailbox.port = free_port()
    server = Controller(
        mailbox, "127.0.0.1", mailbox.port, server_hostname="test", ready_timeout=60
    )
    server.start()
    try:
        yield mailbox
    finally:
        server.stop()


@pytest.fixture
def mailbox(settings):
    """Has a portal inside the test's process send its mail to such a server."""
    with mail_server() as mailbox:
        settings.EMAIL_BACKEND = "django.core.mail.backends.smtp.EmailBackend"
        settings.EMAIL_HOST, settings.EMAIL_PORT = "127.0.0.1", mailbox.port
        settings.MAIL_DOMAIN = "example.edu"
        yield mailbox
