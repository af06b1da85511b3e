"""The kind `recovery`: a solver against the true factors, and Theorem 19."""
