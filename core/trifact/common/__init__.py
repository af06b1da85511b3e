"""Array types, errors and text that every other folder uses."""
