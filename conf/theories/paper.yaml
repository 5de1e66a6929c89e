names: [superiority, incongruity, relief, surprise_disambiguation]
