name: Lemma 9's far tail
sampler: splitting
trials: 12  # independent runs
parameters:
  n: 5000
  k: 10
  delta: 0.185  # the runs answer for every smaller Δ too
checks: [lemma9.lower.a]
