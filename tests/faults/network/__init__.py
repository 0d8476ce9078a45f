"""The proxies between Unwind and the API servers, and the faults that they inject."""
