"""Turns observations into decisions with typed reasons. It is synchronous, does no I/O, and names no tool."""
