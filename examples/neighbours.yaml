title: Nearest neighbours on a Lipschitz function
claim: With about n^(2/3) neighbours, the integrated squared error has the minimax order n^(-2/3).
replicates: 200
variables:
  s: 1
  L: 10
  m: ceil((n*L^2)^(1/3)/(2*pi))
  points: 256                     # at which the loss compares the estimate with the truth
grid:
  n: {from: 2^7, to: 2^13, points: 4}
theta:
  use: regression.wave
  worst_over:
    k: [1, m, 2*m]
model: regression.random_design
estimators:
  tuned:
    use: neighbours.py:knn
    neighbours: round(2*(n/L)^(2/3))
  five:                           # a control: scikit-learn's default, whatever n is
    use: neighbours.py:knn
    neighbours: 5
    expect: slower
loss: regression.integrated_squared_error
rate: n^(-2/3)
lower_bound: regression.global_assouad
