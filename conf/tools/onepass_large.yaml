defaults: [onepass, _self_]

onepass:
  heads: ${package:tools/weights/large}
