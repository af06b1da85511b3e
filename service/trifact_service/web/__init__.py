"""The web pages. They hold no logic of their own: their scripts call the REST API."""
