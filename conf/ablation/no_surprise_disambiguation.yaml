drop:
  theories: [surprise_disambiguation]
