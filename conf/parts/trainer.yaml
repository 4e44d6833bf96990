# The torch trainer, which every network and autoencoder includes.
_target_: nextbell.numerics.training.trainer.Trainer
optimizer: adamax
lr: 2e-3
batch_size: auto  # 64 for one stock, and up to 512 for many.
epochs: ${oc.select:budget.epochs,100}
patience: 5
min_epochs: 0
max_steps: null
weight_decay: 0.0
clip: 1.0
device: ${device}
seed: ${seed}
average: null
batches: shuffled
schedule: null
half_life: null
update_epochs: 1
update_lr: null  # A tenth of lr.
replay: 0  # How many earlier dates an update learns again.
