drop:
  theories: [superiority]
