"""The synchronous heart: observations in, decisions with typed reasons out. No I/O, and no tool's name."""
