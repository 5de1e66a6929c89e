method: soft_vote
restarts: 8
