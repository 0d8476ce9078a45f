"""The floor: raw DELETEs in no order, by a process that is told every name. It waits for nothing."""

import asyncio
import json
import ssl
import sys

import aiohttp


async def delete_all(url, token, authority, names):
    tls, headers = ssl.create_default_context(cadata=authority), {"Authorization": f"Bearer {token}"}

    async def work():
        while names:
            async with session.delete(f"{url}/{names.pop()}", ssl=tls) as response:
                await response.read()
                response.raise_for_status()

    async with aiohttp.ClientSession(headers=headers) as session:
        await asyncio.gather(*(work() for _ in range(32)))


asyncio.run(delete_all(**json.load(sys.stdin)))
