name: From what n does Lemma 9 hold 99% of the time?
trials: 1000
parameters:
  k: [5, 10, 20]
  m: 20
  delta: 0.3
solve: {for: n, between: [50, 5000], check: lemma9.both.a, rate: 0.01}
