only: [relief]
