placebo: true
