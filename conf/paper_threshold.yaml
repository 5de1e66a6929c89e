# @package _global_
threshold: 0.5 # As in the paper's Equation 2.
