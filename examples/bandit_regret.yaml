title: The worst-case regret of two bandit policies
claim: >-
  Over all gaps, MOSS has a regret of order sqrt(T). Exploring for a fixed time and then committing
  has T^(2/3) at best.
replicates: 4000                  # the most for one point
settle: true
grid:
  T: [400, 1600, 6400, 25600]
theta:
  use: bandit_regret.py:arms
  worst_over:                     # the two policies' worst gaps shrink at different rates
    gap: [2/sqrt(T), 5/sqrt(T), 10/sqrt(T), 2.5*T^(-1/3), 1]
model: bandit_regret.py:rewards
estimators:
  moss: bandit_regret.py:moss
  commit:                         # a control: `slower` is the higher regret
    use: bandit_regret.py:commit
    m: ceil(T^(2/3)/5)
    expect: slower
loss: bandit_regret.py:regret
rate: sqrt(T)
