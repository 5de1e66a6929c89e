drop:
  theories: [benign_violation]
