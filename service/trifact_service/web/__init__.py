"""The web pages. The server words and lays out everything, and the scripts only fetch it."""
