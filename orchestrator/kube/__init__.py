"""One cluster's API: credentials, requests, discovery, list and watch, Lease."""
