"""The Reddit study: statistics, clusters and word scores of jokes with upvote scores."""
