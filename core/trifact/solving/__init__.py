"""The default solver: from a matrix and its sparsities alone to its sparse factors."""

from trifact.solving.coding import Coding
from trifact.solving.dictionary import learn_dictionary
from trifact.solving.product import Product
from trifact.solving.svd import CompactSVD, truncated_svd

__all__ = ["Coding", "CompactSVD", "Product", "learn_dictionary", "truncated_svd"]
