title: The lasso at its best penalty
claim: >-
  With a penalty of c/sqrt(n), the lasso has a squared error of order 1/n. For 5 large coefficients
  in 100, the best c is 1.4.
replicates: 400
variables: {p: 100, s: 5}
grid:
  n: [250, 500, 1000, 2000, 4000]
  design: [orthogonal, gaussian]
within:                           # one path gives all of these
  c: {from: 0.2, to: 3, points: 15, scale: linear}
theta: lasso_path.py:sparse
model: lasso_path.py:observe
estimators:
  best:
    use: lasso_path.py:path
    best_over: c
  fixed:                          # a control: its bias does not fall
    use: lasso_path.py:lasso
    penalty: 0.2
    expect: slower
loss: squared_error
rate: 1/n
tolerance: 0.08
