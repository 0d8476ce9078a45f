"""Reads what a controller reports as wrong in a status condition, for explanations."""

from orchestrator.packs.record_draft import Draft

_LONGEST = 300


def read_health(draft: Draft, condition: str, bad: str) -> None:
    path = f"status.conditions[type={condition}]"
    if draft.text(f"{path}.status") == bad:
        draft.record.health = f"{condition} is {bad}: {draft.text(f'{path}.message', 'no message')[:_LONGEST]}"
