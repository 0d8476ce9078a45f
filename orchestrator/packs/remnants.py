"""Finds a Remnant from the object that it records. Its name ends with a hash of that object's UID."""

import hashlib

REMNANT = ("unwind.dev", "Remnant")


def remnant_suffix(uid: str) -> str:
    return hashlib.sha256(uid.encode()).hexdigest()[:10]
