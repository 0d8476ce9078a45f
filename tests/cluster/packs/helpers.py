"""What these tests share."""

from tests.support.sandbox.controller import terminating


def refs(*objects):
    found = []
    for obj in objects:
        type = f"{obj['kind']}.{obj['apiVersion'].rpartition('/')[0]}".rstrip(".")
        found.append("/".join(filter(None, (obj["metadata"].get("namespace"), type, obj["metadata"]["name"]))))
    return found


def alive(plane, obj):
    return (found := plane.api.find(obj)) is not None and not terminating(found)


def said(result):
    """A command's output on one line, however it was wrapped."""
    return " ".join(result.output.split())
