"""Real local control planes and a stand-in cloud operator, for the demo and the tests.

The sandbox is also the judge of what Unwind did, so it shares no code with the rest of the package.
"""
