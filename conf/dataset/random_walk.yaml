# Simulated prices that nothing can forecast. An end date takes the place of rows.
_target_: nextbell.data.datasets.fixed.Simulated
name: random_walk
rows: 4000
seed: 0
drift: 0.0
volatility: 0.01
coefficient: 0.0
lag: 1
clustering: 0.0
calendar: XNYS
region: us
start: null
end: null
attributes: null
