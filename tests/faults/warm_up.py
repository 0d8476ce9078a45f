"""Does once, in the fork server, what each Unwind process would otherwise do on its first use of a library."""

import ssl

ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
