# @package _global_
# Noise on the test inputs, at 100% of each input's standard deviation.
test_noise: 1.0
