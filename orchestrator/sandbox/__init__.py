"""Real local control planes and a stand-in cloud operator, for the demo.

The tests extend it into the judge of what Unwind did, so it shares no code with the rest of the package.
"""
