# Where each solver recovers the factors. The dense middle is slow, so allow some minutes.
name: Recovery against sparsity
kind: recovery
trials: 20
parameters:
  s: [3, 9, 12, 15, 29, 45]
  method: [auto, paper]
  iterations: 100
checks: [recovery]
