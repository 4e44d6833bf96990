# Simulated stocks with a signal that ranks them. With coefficient=0 they share only a market factor.
_target_: nextbell.data.datasets.fixed.PlantedUniverse
name: planted_universe
stocks: 100
rows: 1500
seed: 0
coefficient: 0.1
calendar: XNYS
region: us
start: null
end: null
attributes: null
