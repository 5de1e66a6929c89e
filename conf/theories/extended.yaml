names: [superiority, incongruity, relief, surprise_disambiguation, benign_violation, script_opposition]
