"""Prints plans and progress."""
