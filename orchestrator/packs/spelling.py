"""Tells a slip of the keyboard from a different word."""


def is_slip(typed: str, meant: str) -> bool:
    """Whether the two differ by at most one letter added, dropped, changed or swapped with its neighbour."""
    if abs(len(typed) - len(meant)) > 1:
        return False
    at = next((i for i, (a, b) in enumerate(zip(typed, meant, strict=False)) if a != b), min(len(typed), len(meant)))
    a = typed[at:]
    b = meant[at:]
    return a[1:] == b[1:] or a[1:] == b or a == b[1:] or (a[:2] == b[1::-1] and a[2:] == b[2:])
