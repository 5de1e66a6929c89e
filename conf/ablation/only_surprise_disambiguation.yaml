only: [surprise_disambiguation]
