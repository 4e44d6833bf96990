"""The one torch trainer, which fits every network and autoencoder.

Public names:

- `trainer.Trainer`: the loop, with its optimizer and when to stop.
- `trainer.restore`, `trainer.outputs`: a module from its weights, and what it forecasts.
- `supervised.fit_supervised`, `autoencoder.fit_autoencoder`: training with labels, and without.
- `losses.Loss`: what a network minimises.
- `batching.Examples`, `batching.epoch`, `batching.in_order`: how samples are put into batches.
- `optimizers`: how its weights move, by name.
- `devices.resolve_device`, `devices.seeded`: where torch runs, and repeatable results.
- `tabnet.TabNetModule`: the TabNet that the model and the selector share.
"""
