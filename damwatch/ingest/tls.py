"""How the certificate of a broker or a database is verified."""

import ssl
from pathlib import Path


def context(ca_file: Path | None) -> ssl.SSLContext:
    """Trusts the site's own authority if one is given, or else the system's."""
    made = ssl.create_default_context(cafile=ca_file)
    if ca_file:
        # Python 3.13 began to demand extensions that certificates made as in mosquitto-tls(7)
        # lack. The signatures, the dates and the host's name are verified without them.
        made.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return made
