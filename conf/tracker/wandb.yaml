# One Weights & Biases run a job. Nothing leaves the machine unless mode is online.
_target_: nextbell.experiment.trackers.Wandb
project: nextbell
entity: null
mode: offline
