# A sweep's jobs as one Slurm array. The cache and the sweep's folder must be on a shared disk.
defaults: [submitit_slurm]
partition: null
timeout_min: 120
cpus_per_task: 1
array_parallelism: 64
