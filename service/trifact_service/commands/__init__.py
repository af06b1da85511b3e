"""The verbs of the command line. Each imports what is heavy only when it runs."""
