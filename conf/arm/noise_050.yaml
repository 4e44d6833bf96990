# @package _global_
# Noise on the test inputs, at 50% of each input's standard deviation.
test_noise: 0.5
