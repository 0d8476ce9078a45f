"""The webhook's certificate and secret path, in a Secret that the leader writes and every replica reads.

The API server trusts three self-signed certificates: the one in use, its successor and its predecessor. So a rotation
needs no order between replicas and the webhook's configuration.
"""

import base64
import ipaddress
import secrets
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from orchestrator.daemon.logs import log
from orchestrator.daemon.replica import OWN_LABELS, Replica
from orchestrator.daemon.settings import Settings
from orchestrator.engine.resources import SECRETS
from orchestrator.kube.client import Object

Keys = dict[str, bytes]

_LIFETIME = timedelta(days=365)
_ROTATE_AFTER = timedelta(days=120)
_CLOCK_SKEW = timedelta(hours=1)


def secret_name(instance: str) -> str:
    return f"{instance}-webhook"


def read_keys(secret: Object | None) -> Keys:
    return {name: base64.b64decode(text) for name, text in ((secret or {}).get("data") or {}).items()}


def renewed(keys: Keys, host: str, now: datetime) -> Keys:
    """Returns the same keys, or rotated ones once they are old, or new ones if they cannot serve `host`."""
    if not (keys.get("path", b"").isalnum() and all(_serves(keys, pair, host, now) for pair in ("tls", "next"))):
        return {"path": secrets.token_hex(24).encode(), **_issue("tls", host, now), **_issue("next", host, now)}
    if now < x509.load_pem_x509_certificate(keys["next.crt"]).not_valid_before_utc + _ROTATE_AFTER:
        return keys
    promoted = {"previous.crt": keys["tls.crt"], "tls.crt": keys["next.crt"], "tls.key": keys["next.key"]}
    return keys | promoted | _issue("next", host, now)


async def keep_certificate(replica: Replica) -> Object:
    """Creates or rotates the Secret, and returns the webhook's clientConfig. Raises KubeError."""
    settings = replica.settings
    client = replica.clusters.hub.client
    namespace = settings.namespace
    name = secret_name(settings.instance)
    secret = await client.get(SECRETS, namespace, name)
    keys = renewed(stored := read_keys(secret), _host(settings), datetime.now(UTC))
    if keys != stored:
        data = {key: base64.b64encode(value).decode() for key, value in keys.items()}
        if secret:
            await client.replace(SECRETS, namespace, name, secret | {"data": data})
        else:
            await client.create(SECRETS, namespace, {"metadata": {"name": name, "labels": OWN_LABELS}, "data": data})
        log.info("guard", verb="certify", ref=f"{namespace}/secret/{name}", why="the webhook needs a new certificate")
    bundle = b"".join(keys.get(f"{pair}.crt", b"") for pair in ("tls", "next", "previous"))
    path = f"/{keys['path'].decode()}"
    config = {"caBundle": base64.b64encode(bundle).decode()}
    if settings.webhook_url:
        return config | {"url": settings.webhook_url.rstrip("/") + path}
    return config | {"service": {"namespace": namespace, "name": settings.webhook_service, "port": 443, "path": path}}


def _host(settings: Settings) -> str:
    return urlsplit(settings.webhook_url).hostname or f"{settings.webhook_service}.{settings.namespace}.svc"


def _names(host: str) -> x509.SubjectAlternativeName:
    try:
        return x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(host))])
    except ValueError:
        return x509.SubjectAlternativeName([x509.DNSName(host)])


def _serves(keys: Keys, pair: str, host: str, now: datetime) -> bool:
    try:
        certificate = x509.load_pem_x509_certificate(keys[f"{pair}.crt"])
        key = serialization.load_pem_private_key(keys[f"{pair}.key"], None)
    except (KeyError, TypeError, ValueError):
        return False
    named = any(extension.value == _names(host) for extension in certificate.extensions)
    return named and key.public_key() == certificate.public_key() and now < certificate.not_valid_after_utc


def _issue(pair: str, host: str, now: datetime) -> Keys:
    key = ec.generate_private_key(ec.SECP256R1())
    serial = x509.random_serial_number()
    # A verifier finds a trusted certificate by its name, so no two share one.
    name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"unwind-{serial:x}")])
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), serial)
        .not_valid_before(now - _CLOCK_SKEW)
        .not_valid_after(now + _LIFETIME)
        .add_extension(_names(host), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return {f"{pair}.crt": certificate.public_bytes(pem), f"{pair}.key": private}
