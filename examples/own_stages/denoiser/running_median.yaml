# The median of `width` neighbouring closes, within each trailing window.
_target_: running_median.RunningMedian
window: 16
width: 5
