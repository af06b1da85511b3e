"""The kind `bounds`: the lemmas of §6, and Theorem 21."""
