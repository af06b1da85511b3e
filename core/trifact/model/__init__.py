"""The generative model (Assumptions 1-4) and the auxiliary problem (Definition 5)."""
