"""What the daemon does with each of Unwind's own types."""
