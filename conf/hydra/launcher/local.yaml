# A sweep's jobs in parallel on this machine, one a core.
defaults: [joblib]
n_jobs: -1
batch_size: 1
