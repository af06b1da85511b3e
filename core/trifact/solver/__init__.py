"""The default solver: from a matrix and its sparsities alone to its sparse factors."""

from trifact.solver.coding import Coding
from trifact.solver.dictionary import learn_dictionary
from trifact.solver.product import Product
from trifact.solver.svd import CompactSVD, truncated_svd

__all__ = ["Coding", "CompactSVD", "Product", "learn_dictionary", "truncated_svd"]
