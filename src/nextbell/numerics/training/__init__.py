"""The one torch trainer, which fits every network and autoencoder."""
