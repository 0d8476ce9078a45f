"""What tests share. docs/development.md describes it."""

from orchestrator.sandbox.waiting import wait_for

__all__ = ["wait_for"]
