"""The differential test: the same seeded stacks are taken down by kubectl or helm and by Unwind, and compared.

It runs Unwind only as a command, and imports nothing of the product but the sandbox.
"""
