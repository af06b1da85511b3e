# Needs --plugin examples/fastica.py. Then: trifact compare last
name: FastICA against auto
kind: recovery
trials: 20
parameters:
  method: [auto, fastica]
  k: 16
  n: [20 * k, 80 * k]
  m: n
  s: [2, 4]
checks: [recovery]
