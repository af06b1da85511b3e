"""Users' own statistics, solvers, laws and kinds: from a decorated function to a registry."""
