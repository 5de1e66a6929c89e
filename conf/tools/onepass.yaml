onepass:
  _target_: thinc_humor.tools.onepass.OnePass
  heads: null
  uniform: false # Normalize every text to lower case, with straight quotes and final punctuation.
  token_budget: null # Maximum number of tokens in a batch. The default depends on the device.
