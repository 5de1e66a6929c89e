only: [superiority]
