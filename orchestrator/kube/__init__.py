"""One cluster's API: credentials, requests, discovery, list and watch, Lease."""

import os

# On import, aiohttp parses the system's root certificates twice, which is a tenth of a short command. Every connection
# here brings its own TLS context, so aiohttp's default ones may as well trust nobody.
_roots = os.environ.get("SSL_CERT_FILE")
os.environ["SSL_CERT_FILE"] = os.devnull
import aiohttp  # noqa: E402, F401

if _roots is None:
    del os.environ["SSL_CERT_FILE"]
else:
    os.environ["SSL_CERT_FILE"] = _roots
