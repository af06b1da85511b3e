# Needs --plugin examples/fourth_moment.py. How soon does the fourth moment settle within Δ of its mean?
name: The fourth moment against sample size
trials: 1000
parameters:
  n: {from: 100, to: 1600, factor: 2}
  m: n
  delta: 0.03
checks:
  - abs(fourth_moment_a / moment4_a - 1) <= delta
