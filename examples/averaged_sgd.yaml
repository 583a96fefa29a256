title: Averaging makes SGD efficient
claim: >-
  With steps t^-a and 1/2 < a < 1, the averaged iterate has the efficient risk tr(H^-2)/t, while the
  last iterate reaches only t^-a.
replicates: 3000
variables:
  horizon: 30000                  # the model does not see t, so it draws enough for the last
  decay: 0.6
within:                           # one run of SGD gives all of these
  t: [300, 1000, 3000, 10000, 30000]
theta: averaged_sgd.py:minimiser
model: averaged_sgd.py:noisy_gradients
estimators:
  averaged: averaged_sgd.py:averaged
  last:                           # a control for the rate
    use: averaged_sgd.py:last
    expect: slower
  short_steps:                    # a control for the constant: its rate is right
    use: averaged_sgd.py:averaged
    decay: 1
    expect: miss
loss: squared_error
rate: 1/t
constant: 1 + 1.25^-2 + 1.5^-2 + 1.75^-2 + 2^-2
