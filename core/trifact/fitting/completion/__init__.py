"""Penalised least squares on the known entries of a matrix, at a cost that grows with them."""
