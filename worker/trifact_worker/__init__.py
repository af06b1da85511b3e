"""Run ranges of trials as Ray tasks, and start or join Ray."""
