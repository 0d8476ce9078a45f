"""The reasons for which a run waits, other than the order of its plan."""
