"""Theory tests, shares, scores and run comparisons. All results are data, which reporting/ formats."""
