"""What sets a TeardownRequest apart from a Teardown: its admission, its queue, and what its readers may learn."""
