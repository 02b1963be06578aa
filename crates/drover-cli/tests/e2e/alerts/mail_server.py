"""A mail server that prints each mail as a line of JSON. With a certificate, it demands STARTTLS and a login."""

import email
import email.policy
import json
import ssl
import sys
import threading

from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult


class Printer:
    async def handle_RCPT(self, server, session, envelope, address, options):
        if address.startswith("gone@"):
            return "550 no such mailbox"
        envelope.rcpt_tos.append(address)
        return "250 OK"

    async def handle_DATA(self, server, session, envelope):
        mail = email.message_from_bytes(envelope.content, policy=email.policy.default)
        headers = {name.lower(): str(value) for name, value in mail.items()}
        print(json.dumps({"to": envelope.rcpt_tos, "headers": headers, "body": mail.get_content()}), flush=True)
        return "250 OK"


def authenticate(server, session, envelope, mechanism, login):
    return AuthResult(success=(login.login, login.password) == (b"ops@example.com", b"hush/hush"), handled=False)


port, *certificate = sys.argv[1:]
security = {}
if certificate:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    security = {"tls_context": context, "require_starttls": True, "auth_required": True, "authenticator": authenticate}
Controller(Printer(), hostname="127.0.0.1", port=int(port), ready_timeout=60, **security).start()
threading.Event().wait()
