"""What a custom resource that no pack describes says about itself: whether it holds data, and what it refers to."""
