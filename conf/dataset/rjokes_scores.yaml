# The floor of the natural log of each post's upvotes.
defaults: [rjokes, _self_]
name: rjokes_scores
rating: log_score
posts:
  least_score: null
