"""Tells people of expiries and Teardowns, by a POST to the URL in the daemon's settings."""
