"""Other projects' controllers. Each runs as the real program, or as a stand-in that must pass the same tests."""
