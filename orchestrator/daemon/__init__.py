"""`unwind serve`."""
