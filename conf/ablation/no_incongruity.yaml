drop:
  theories: [incongruity]
