only: [benign_violation]
