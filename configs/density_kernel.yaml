title: Kernel density estimation on the Nikol'ski class
claim: >-
  A kernel of high enough order attains the minimax integrated squared error n^(-2s/(2s+1)).
  A second-order kernel stops at n^(-4/5), however smooth the density is.
replicates: 1000
cases:
  - {s: 1, B: 10}
  - {s: 2, B: 1000}
  - {s: 4, B: 1e6}
grid:
  n: {from: 4^6, to: 4^12, points: 7}
require:
  - 0 < s <= 40
  - B > 0
  - h >= 2.4e-7  # the narrowest kernel that can be evaluated; a small s needs a small B
variables:
  h: (B^2*n)^(-1/(2*s+1))
  order: 2*ceil(s/2)
  # The highest frequency at which a wave of the class can have full height.
  corner: (sqrt(2)*B*2^(s-ceil(s)))^(1/s)/(2*pi)
theta:
  use: density.nikolski_wave
  worst_over:
    k: [1, ceil(corner), ceil(0.8/(2*pi*h)), ceil(1.6/(2*pi*h)), ceil(3.2/(2*pi*h))]
model: density.sample
estimators:
  kernel:
    use: density.kde
    periodic: true
  second_order:  # at the best bandwidth for the two derivatives that it can use
    use: density.kde
    periodic: true
    order: 2
    h: ((2*pi*corner)^4/2*n)^(-1/5)
    where: s > 2
    expect: slower if s >= 4 else any  # nearer to 2, the two rates are too close to call
  undersmoothed:  # starts at the right bandwidth, and shrinks it too fast
    use: density.kde
    periodic: true
    h: (B^2*n)^(-1/(2*s+1))*(n/4^6)^(-0.15)
    where: h*(n/4^6)^(-0.15) >= 2.4e-7
    expect: slower
loss: density.integrated_squared_error
rate: n^(-2*s/(2*s+1))
fit: 2*pi*h <= 1  # a wider kernel smooths away even the first frequency
lower_bound: density.nikolski_assouad
