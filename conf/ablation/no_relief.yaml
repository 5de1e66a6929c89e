drop:
  theories: [relief]
