"""What tests share. tests/README.md describes it."""

from orchestrator.sandbox.waiting import wait_for

__all__ = ["wait_for"]
