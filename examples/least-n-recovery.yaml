# About 70 CPU-seconds.
name: The least n at which each solver finds the atoms half of the time
kind: recovery
trials: 20
parameters:
  k: [6, 9, 12]
  s: 2
  m: n
  method: [auto, paper]
solve: {for: n, between: [k, 1000], check: recovery.approximate, rate: 0.5}
