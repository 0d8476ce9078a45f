"""Builds TLS contexts from PEM held in memory."""

import base64
import contextlib
import os
import ssl
import tempfile
from collections.abc import Iterator
from pathlib import Path

from orchestrator.kube.errors import CredentialsError


def read_pem(field: str, data: str | None, file: str | None, folder: Path) -> bytes:
    """Returns what a kubeconfig gives as `FIELD-data`, or else in the file that `FIELD` names. Raises OSError too."""
    if not data:
        return (folder / file).read_bytes() if file else b""
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        raise CredentialsError(f"{field}-data is not base64") from None


def tls_context(authority: bytes, certificate: bytes, key: bytes, *, verify: bool) -> ssl.SSLContext:
    """Trust `authority` alone, or the system's roots when it is empty."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # As in kubectl, a named certificate is trusted even when it is not a root.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    if not verify:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif authority:
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise CredentialsError("the certificate authority is not a PEM certificate") from None
    else:
        context.load_default_certs()
    if certificate or key:
        try:
            with nameless_file(certificate) as certificate_path, nameless_file(key) as key_path:
                # Without a password OpenSSL would prompt for one on the terminal.
                context.load_cert_chain(certificate_path, key_path, password="")
        except ssl.SSLError:
            raise CredentialsError("the client certificate and key are not a matching, unencrypted PEM pair") from None
    return context


@contextlib.contextmanager
def nameless_file(content: bytes) -> Iterator[str]:
    """OpenSSL reads keys only from a path. This one is in no folder, so not even kill -9 leaves a key behind."""
    with open(os.memfd_create("pem"), "w+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield f"/dev/fd/{file.fileno()}"
