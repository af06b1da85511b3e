# Test a bound of your own, and stop each cell once its rate is clearly above or below 1%.
name: A sharper floor for the smallest singular value
trials: 1e6
parameters:
  n: [500, 1000, 2000, 4000]
checks:
  - sigma_min_a >= 0.8 * sigma_a * sqrt(n * s_a / k)
stop:
  check: sigma_min_a >= 0.8 * sigma_a * sqrt(n * s_a / k)
  threshold: 0.01
