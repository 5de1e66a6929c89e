only: [script_opposition]
