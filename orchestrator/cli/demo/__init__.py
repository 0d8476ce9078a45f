"""`unwind demo`: the only part of the product that uses the sandbox."""
