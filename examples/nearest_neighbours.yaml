title: An upper bound for nearest neighbours
claim: >-
  For a Lipschitz function in d dimensions, nearest neighbours have a squared error of at most
  n^(-2/(2+d)). A cone (b = 1) attains that bound, and a smoother function (b = 2) beats it.
replicates: 2000
grid:
  n: [128, 512, 2048, 8192]
  d: [1, 2, 5]
  b: [1, 2]
theta: nearest_neighbours.py:cone
model: nearest_neighbours.py:observe
estimators:
  tuned:
    use: nearest_neighbours.py:knn
    k: round(n^(2*b/(2*b + d))/b)
  one:                            # a control: the noise of one neighbour does not fall
    use: nearest_neighbours.py:knn
    k: 1
    expect: violated
loss: nearest_neighbours.py:error_at_zero
rate: {at_most: n^(-2/(2 + d))}   # the run says where the bound is tight
