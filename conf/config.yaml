# One run. docs/config.md explains every key.
defaults:
  - _self_
  - parts/backtest@backtest
  - dataset: sp500_sample
  - denoiser: eemd
  - decomposition: ssa
  - features: ta40
  - cross_section: none
  - scaler: standard
  - feature_selector: cae
  - row_filter: none
  - tuner: none
  - target: direction
  - split: walk_forward
  # After the groups that a whole method, such as model=tablstm, chooses.
  - model: plstm_tal
  - portfolio: simple
  - tracker: none
  - budget: full
  - experiment: null
  - arm: null
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

seed: 0
window: 20
issued: close
validation: 0.15
refit_on_validation: auto
levels: false
test_noise: 0.0
lookahead: []
tuned: null

calibration:
  _target_: nextbell.targets.calibration.Calibrator
  probabilities: true
  coverage: 0.9
  adaptive: true

device: auto
workers: auto
data_dir: ${oc.env:NEXTBELL_DATA,data}
cache_dir: ${oc.env:NEXTBELL_CACHE,null}
report: auto
bundle: auto
reference: null

hydra:
  job:
    name: nextbell
    chdir: false
  run:
    dir: outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: multirun_outputs/${now:%Y-%m-%d_%H-%M-%S_%f}
    subdir: ${job_folder:${hydra.overrides.task}}
  # nextbell writes .hydra itself, together with the rest of a finished run.
  output_subdir: null
