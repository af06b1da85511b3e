"""From verdicts on trials to rates, intervals and other answers."""
