"""Tools, which turn texts into series: one value per token for each measured concept."""
