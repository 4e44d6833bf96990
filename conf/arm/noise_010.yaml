# @package _global_
# Noise on the test inputs, at 10% of each input's standard deviation.
test_noise: 0.1
