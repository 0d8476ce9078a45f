"""Finds the blockers of a plan whose scope and order are known."""
