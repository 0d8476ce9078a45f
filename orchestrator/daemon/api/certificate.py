"""The serving certificate, read again when its files change."""

import os
import ssl
from contextlib import suppress

from orchestrator.core.model.references import InputError
from orchestrator.daemon.logs import log
from orchestrator.daemon.settings import Tls


def serving_context(tls: Tls) -> ssl.SSLContext:
    """Returns a context that reloads changed files, or keeps the last good pair. Raises InputError at first load."""
    seen = _changed_at(tls)
    first = current = _load(tls)

    def on_handshake(connection: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        nonlocal seen, current
        if seen != (now := _changed_at(tls)):
            seen = now
            try:
                current = _load(tls)
                log.info("certificate reloaded")
            except InputError as error:
                log.warning("keeping the old certificate", error=str(error))
        connection.context = current

    # OpenSSL calls this for every handshake, also one that names no server.
    first.sni_callback = on_handshake
    return first


def _load(tls: Tls) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        # With no password, OpenSSL would ask for an encrypted key's on the terminal.
        context.load_cert_chain(tls.cert_file, tls.key_file, password="")
    except OSError as error:
        cause = "they must be a matching, unencrypted PEM pair" if isinstance(error, ssl.SSLError) else error.strerror
        raise InputError(f"tls: cannot use {tls.cert_file} and {tls.key_file}: {cause}") from None
    return context


def _changed_at(tls: Tls) -> list[int]:
    with suppress(OSError):
        return [os.stat(path).st_ctime_ns for path in (tls.cert_file, tls.key_file)]
    return []
