# The close within its recent range. The key names the block, so that feature sets combine.
channel:
  _target_: channel.Channel
  bars: 20
