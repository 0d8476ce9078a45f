"""What a user tried to write, from the API servers' audit logs."""

import re

# The Secrets in which a daemon keeps backups and receipts. They are no user's objects.
_BACKUP = re.compile(r"(manifests|receipt)-[0-9a-f-]{36}-")
# The account that the `daemon` fixture runs under counts as the user `unwind`, as the CLI is.
_DAEMON = re.compile(r"system:serviceaccount:unwind-[^:]+:.+")


class Writes:
    """Call it for the list of `Write`s since the test began or since `reset`: `assert writes() == []`."""

    def __init__(self, planes):
        # A live list: a plane that starts later is read from its beginning.
        self._planes = planes
        self.reset()

    def reset(self):
        self._marks = {plane: plane.audit.mark() for plane in self._planes}

    def __call__(self, plane=None, *, user="unwind", verb=None, resource=None):
        """Attempts count, refused or not. `user=None` means anyone outside the control plane."""
        found = [
            write
            for each in ([plane] if plane else self._planes)
            for write in each.audit.writes(self._marks.get(each, 0))
            if (user is None or user in (_DAEMON.sub("unwind", write.user), write.impersonated))
            and verb in (None, write.verb)
            and resource in (None, write.resource)
            and not (write.resource == "secrets" and _BACKUP.match(write.name or ""))
        ]
        return sorted(found, key=lambda write: write.received)

    def deletes(self, plane=None, *, user="unwind", resource=None):
        return self(plane, user=user, verb="delete", resource=resource)
