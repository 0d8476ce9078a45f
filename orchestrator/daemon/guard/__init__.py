"""The guard, which makes a plain delete safe."""
