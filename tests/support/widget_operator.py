"""A real kopf operator, run as `kopf run` by `running_operator`. Its cloud is a folder with a file for each Widget.

It has only its ServiceAccount's token, and reads the credentials beside a Widget anew for each clean-up.
"""

import asyncio
import os
import ssl
from pathlib import Path

import aiohttp
import kopf

GROUP, SERVER, TOKEN, AUTHORITY = (os.environ[name] for name in ("GROUP", "SERVER", "TOKEN", "AUTHORITY"))
CLOUD = Path(os.environ["CLOUD"])


@kopf.on.login()
def login(**_):
    return kopf.ConnectionInfo(server=SERVER, ca_path=AUTHORITY, token=TOKEN)


@kopf.on.startup()
def configure(settings, **_):
    settings.persistence.finalizer = f"{GROUP}/cleanup"
    settings.scanning.disabled = True
    settings.posting.enabled = False


@kopf.on.create(GROUP, "v1", "widgets")
async def create(uid, **_):
    (CLOUD / uid).touch()


@kopf.on.delete(GROUP, "v1", "widgets", backoff=0.5)
async def delete(uid, namespace, **_):
    await asyncio.sleep(float(os.environ["CLEANUP_SECONDS"]))
    url = f"{SERVER}/api/v1/namespaces/{namespace}/secrets/{os.environ['CREDENTIALS']}"
    async with aiohttp.ClientSession(headers={"Authorization": f"Bearer {TOKEN}"}, raise_for_status=True) as session:
        await session.get(url, ssl=ssl.create_default_context(cafile=AUTHORITY))
    (CLOUD / uid).unlink(missing_ok=True)
