# How often the dictionaries' coherence bound fails as B gets fewer rows. The paper's §6.3 is m = 500.
name: Lemma 15 against sample size
trials: 2000
parameters:
  m: [300, 500, 800, 1200]
  delta: 0.05
checks: [lemma15, lemma16]
