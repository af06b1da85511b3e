"""Put the parts together, and run them as processes."""
