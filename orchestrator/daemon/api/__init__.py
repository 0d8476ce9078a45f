"""The read-only HTTP side: probes, metrics, the status API and the web page."""
