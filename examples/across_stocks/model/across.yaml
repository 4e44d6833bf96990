defaults: [/parts/network@_here_, _self_]
network: {_target_: across.Across}
loss: {_target_: across.top_heavy}
trainer: {batches: by_date, schedule: cosine, epochs: 3}
