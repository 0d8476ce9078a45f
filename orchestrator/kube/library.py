"""Imports the configuration loaders of kubernetes-asyncio without its generated API client.

The package imports about 900 generated modules that Unwind never calls, and every command would wait for them.
"""

import contextlib
import importlib.util
import sys
from collections.abc import Iterator
from types import ModuleType

_PACKAGE = "kubernetes_asyncio"


@contextlib.contextmanager
def _without_generated_client() -> Iterator[None]:
    """Skip the package's `__init__` and its client. Afterwards, an ordinary import gets the whole package."""
    if _PACKAGE in sys.modules or not (spec := importlib.util.find_spec(_PACKAGE)):
        yield
        return
    client = ModuleType(f"{_PACKAGE}.client")
    vars(client).update(ApiClient=object, Configuration=object)
    sys.modules.update({_PACKAGE: importlib.util.module_from_spec(spec), client.__name__: client})
    try:
        yield
    finally:
        for name in [name for name in sys.modules if name.partition(".")[0] == _PACKAGE]:
            del sys.modules[name]


with _without_generated_client():
    from kubernetes_asyncio.config import ConfigException
    from kubernetes_asyncio.config.incluster_config import SERVICE_TOKEN_FILENAME, InClusterConfigLoader
    from kubernetes_asyncio.config.kube_config import ConfigNode, FileOrData, KubeConfigLoader
    from kubernetes_asyncio.config.openid import OpenIDRequestor

__all__ = [
    "SERVICE_TOKEN_FILENAME",
    "ConfigException",
    "ConfigNode",
    "FileOrData",
    "InClusterConfigLoader",
    "KubeConfigLoader",
    "OpenIDRequestor",
]
