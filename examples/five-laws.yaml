# Lemma 9 under the paper's law and four others. It takes about a minute of one core.
name: Lemma 9 under five laws
trials: 2000
parameters:
  k: 10
  n: {from: 1000, to: 32000, factor: 2}
  m: 100 # Lemma 9 on A does not read B
  values: [uniform, gaussian, student_t, uniform, uniform]
  signs: [both, both, both, positive, both]
  support: [fixed, fixed, fixed, fixed, bernoulli]
paired: [[values, signs, support]]
checks: [lemma9.both.a]
