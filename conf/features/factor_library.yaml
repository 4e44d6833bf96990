# TabLSTM's factor library: the technical factors, and those from side data.
defaults: [ta72, factors]
