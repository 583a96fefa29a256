title: Huber's regression in R, beside least squares in Python
claim: >-
  With Student's noise e on 5 degrees of freedom, least squares has a squared error of 5 / (3 n).
  Huber's estimate clips the residuals at c = 1.345 median|e| / 0.6745, and has the smaller constant
  E min(e^2, c^2) / P(|e| < c)^2 = 1.347.
replicates: 2000
grid:
  n: {from: 100, to: 1600, points: 5}
theta: huber.py:slope
model: huber.py:observe
estimators:
  least squares: huber.py:least_squares
  Huber:
    use: huber.R:huber
    override:
      constant: {value: 1.347, tolerance: 0.12}
loss: squared_error
rate: 1/n
constant: {value: 5/3, tolerance: 0.12}
