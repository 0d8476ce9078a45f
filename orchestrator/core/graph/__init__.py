"""Every known object, and the edges between objects."""
