title: Where sparse recovery sets in
claim: >-
  Minimising the l1 norm recovers an s-sparse vector once the number of measurements m passes
  d psi(s/d). Least squares needs all d.
replicates: 50
variables:
  d: 40
grid:
  s: {from: 2, to: 22, points: 11, scale: linear}
  m: {from: 2, to: 40, points: 20, scale: linear}
theta: phase_transition.py:sparse
model: phase_transition.py:measure
estimators:
  l1: phase_transition.py:basis_pursuit
  l2: phase_transition.py:least_norm
loss: phase_transition.py:recovered
curves:
  theory: phase_transition.py:dimension
figure: {map: [s, m], contour: 0.5}
