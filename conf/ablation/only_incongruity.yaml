only: [incongruity]
