defaults: [onepass, _self_]

onepass:
  heads: ${package:tools/weights/xl}

# The prediction series need every layer of a model, so they come from the small backbone.
predictions:
  _target_: thinc_humor.tools.onepass.OnePass
  states: false
  uniform: ${tools.onepass.uniform}
  token_budget: ${tools.onepass.token_budget}
