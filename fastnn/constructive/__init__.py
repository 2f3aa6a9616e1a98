"""Networks that grow a unit at a time: cascade-correlation and upstart."""
