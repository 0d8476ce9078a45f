"""Kubeconfigs, and an HTTPS server on loopback, for testing the client without a control plane."""

import base64
import contextlib
import ssl

import yaml
from aiohttp import web

SECRET = "s3cr3t-value"


def kubeconfig(user=None, cluster=None, name="one", namespace=None):
    return yaml.safe_dump(
        {
            "current-context": name,
            "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": namespace}}],
            "clusters": [{"name": name, "cluster": {"server": "https://127.0.0.1:1", **(cluster or {})}}],
            "users": [{"name": name, "user": user or {"token": SECRET}}],
        }
    )


async def token(credentials):
    return dict((await credentials.auth()).headers)["Authorization"].removeprefix("Bearer ")


def encoded(pem):
    return base64.b64encode(pem.encode()).decode()


@contextlib.asynccontextmanager
async def https_server(handler, pair, folder):
    """Yields the port."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*pair.write(folder, "server"))
    runner = web.ServerRunner(web.Server(handler))
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
