"""What a trial measures: one module for each kind of experiment."""
