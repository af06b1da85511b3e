"""The kind `spectral`: Algorithm 3, and Theorem 20."""
