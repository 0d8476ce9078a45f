"""What tests add to `orchestrator.sandbox`: users, an audit log, outages, watches and stand-in controllers."""
