# Needs --plugin examples/birthdays.py. The check fails when two people share a birthday.
name: The birthday problem
kind: birthdays
trials: 20000
parameters:
  people: [10, 23, 40]
checks:
  - most_on_a_day <= 1
