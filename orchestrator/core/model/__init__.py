"""Plain data: references, records, links, policies, requests and plans."""
