title: The regret of UCB along one run
claim: At a fixed gap, UCB has a regret of order log(t). Forced exploration has a linear one.
replicates: 2000
variables: {gap: 2, horizon: 1e5}
within:
  t: {from: 1e3, to: horizon, points: 5}
theta: bandit_trajectory.py:arms
model: bandit_trajectory.py:rewards
estimators:
  ucb: bandit_trajectory.py:ucb
  forced:                         # a control: greedy, but every 100th round explores
    use: bandit_trajectory.py:forced
    every: 100
    expect: slower
loss: bandit_trajectory.py:regret
rate: log(t)
along: log(t)
