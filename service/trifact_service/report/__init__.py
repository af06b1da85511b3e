"""`trifact reproduce`: the paper's experiments as ordinary specs, and one report on them."""
