drop:
  theories: [script_opposition]
