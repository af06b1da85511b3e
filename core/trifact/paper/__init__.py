"""The paper's Algorithms 1-4."""
