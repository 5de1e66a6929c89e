method: stacked
