name: From what n does Lemma 9 hold 95% of the time?
trials: 400
parameters:
  k: [5, 10, 20]
  m: 20
  delta: 0.3
solve: {for: n, between: [50, 2000], check: lemma9.both.a, rate: 0.05}
