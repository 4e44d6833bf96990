# @package _global_
# The experiment as it stands: the arm that the others are compared with.
reference: full
