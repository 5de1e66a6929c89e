# The 155 proxies of the paper's Appendix A. A proxy is named SERIES_CALCULATOR, and its direction says
# whether the hypothesis expects it to be higher or lower in a joke. The paper gives neither directions
# nor most of the parameters: they are our interpretation, fixed before any result was seen.
defaults:
  - /paper_threshold
  - _self_
  - override /theories@_global_.theories: paper
  - override /ebm@_global_.ebm: paper
  - override /ensemble@_global_.ensemble: soft_vote

calculators:
  slope: {function: linear_trend, parameters: {attr: slope}}
  slope_error: {function: linear_trend, parameters: {attr: stderr}}
  chunk_slope: {function: agg_linear_trend, parameters: {attr: slope, chunk_len: 5, f_agg: mean}}
  curvature: {function: mean_second_derivative_central}
  symmetry: {function: symmetry_looking, parameters: {r: 0.05}}
  large_deviation: {function: large_standard_deviation, parameters: {r: 0.25}}
  complexity: {function: cid_ce, parameters: {normalize: false}}
  crossings_50: {function: number_crossing_m, parameters: {m: 0.5}, per_token: true}
  crossings_90: {function: number_crossing_m, parameters: {m: 0.9}, per_token: true}
  peaks: {function: number_peaks, parameters: {n: 1}, per_token: true}
  wavelet_peaks: {function: number_cwt_peaks, parameters: {n: 5}, per_token: true}
  beyond_1_sigma: {function: ratio_beyond_r_sigma, parameters: {r: 1}}
  beyond_2_sigma: {function: ratio_beyond_r_sigma, parameters: {r: 2}}
  mass_center: {function: index_mass_quantile, parameters: {q: 0.5}}
  mass_quarter: {function: index_mass_quantile, parameters: {q: 0.25}}
  energy_first_third: {function: energy_ratio_by_chunks, parameters: {num_segments: 3, segment_focus: 0}}
  energy_last_third: {function: energy_ratio_by_chunks, parameters: {num_segments: 3, segment_focus: 2}}
  energy_last_half: {function: energy_ratio_by_chunks, parameters: {num_segments: 2, segment_focus: 1}}

meanings:
  abs_energy: the total amount of SERIES
  beyond_1_sigma: the share of tokens with unusual SERIES
  beyond_2_sigma: the share of tokens with extreme SERIES
  chunk_slope: the smoothed rise in SERIES
  complexity: the total movement in SERIES
  crossings_50: the rate at which SERIES crosses 50%
  crossings_90: the rate at which SERIES crosses 90%
  curvature: the upward bend in SERIES
  energy_first_third: the opening's share of SERIES
  energy_last_half: the second half's share of SERIES
  energy_last_third: the ending's share of SERIES
  first_location_of_maximum: the place of the peak in SERIES
  first_location_of_minimum: the place of the low point in SERIES
  large_deviation: the spread of SERIES over its range
  mass_center: the place of the bulk of SERIES
  mass_quarter: the place of the first quarter of SERIES
  max_change: the largest jump in SERIES
  max_change_timing: the place of the largest jump in SERIES
  mean_abs_change: the average step in SERIES
  peaks: the rate of peaks in SERIES
  skewness: the tendency of SERIES to spike upwards
  slope: the rise in SERIES
  slope_error: the unsteadiness of the trend in SERIES
  symmetry: the symmetry of SERIES about its mean
  wavelet_peaks: the rate of broad peaks in SERIES

hypotheses:
  rising_offense:
    theory: superiority
    series: offense
    hypothesis: Language grows more offensive towards others as a joke goes on.
    proxies: &escalates
      slope: higher
      slope_error: higher
      skewness: higher
      symmetry: lower
      chunk_slope: higher
      crossings_90: higher
      crossings_50: higher
  rising_attack:
    theory: superiority
    series: attack
    hypothesis: Aggression builds up, and unites the audience against a target.
    proxies: *escalates
  rising_hate:
    theory: superiority
    series: hate
    hypothesis: Hate towards those seen as inferior grows as a joke goes on.
    proxies: *escalates
  taking_sides:
    theory: superiority
    series: neutrality
    hypothesis: A joke does not stay neutral.
    proxies: {abs_energy: lower, mean_abs_change: higher}
  unsteady_positivity:
    theory: superiority
    series: positivity
    hypothesis: A joke is not positive throughout, which would put nobody down.
    proxies: {large_deviation: higher}
  unsteady_negativity:
    theory: superiority
    series: negativity
    hypothesis: A joke is not negative throughout, which would be mere negativity.
    proxies: {large_deviation: higher}

  broken_expectation:
    theory: incongruity
    series: token_probability
    hypothesis: A joke breaks expectations, so the probability of its words changes suddenly.
    proxies: &bursts
      max_change: higher
      complexity: higher
      crossings_50: higher
      wavelet_peaks: higher
      peaks: higher
      beyond_2_sigma: higher
  positivity_bursts:
    theory: incongruity
    series: positivity
    hypothesis: Positivity spikes where nobody expects it.
    proxies: *bursts
  negativity_bursts:
    theory: incongruity
    series: negativity
    hypothesis: Negativity jumps or drops against the tone that was set.
    proxies: *bursts
  joy_bursts:
    theory: incongruity
    series: joy
    hypothesis: Bursts of joy break the flow of the story.
    proxies: *bursts
  optimism_bursts:
    theory: incongruity
    series: optimism
    hypothesis: Optimism appears abruptly where it does not fit.
    proxies: *bursts
  sadness_bursts:
    theory: incongruity
    series: sadness
    hypothesis: Sadness appears where the setting calls for happiness.
    proxies: *bursts
  anger_bursts:
    theory: incongruity
    series: anger
    hypothesis: Surges of anger contradict the mood.
    proxies: *bursts
  subjectivity_shifts:
    theory: incongruity
    series: subjectivity
    hypothesis: An objective account suddenly turns subjective, or the reverse.
    proxies: *bursts

  rising_optimism:
    theory: relief
    series: optimism
    hypothesis: Optimism grows as tension is released.
    proxies: &rises
      slope: higher
      curvature: higher
      energy_first_third: lower
      energy_last_third: higher
      mass_center: higher
      skewness: higher
      symmetry: lower
  rising_joy:
    theory: relief
    series: joy
    hypothesis: Joy grows as tension is released.
    proxies: *rises
  falling_anger:
    theory: relief
    series: anger
    hypothesis: Anger fades as tension is released.
    proxies: &falls
      slope: lower
      curvature: lower
      energy_first_third: higher
      energy_last_third: lower
      mass_center: lower
      skewness: lower
      symmetry: lower
  falling_sadness:
    theory: relief
    series: sadness
    hypothesis: Sadness fades as tension is released.
    proxies: *falls
  falling_hate:
    theory: relief
    series: hate
    hypothesis: Hate fades as tension is released.
    proxies:
      slope_error: higher
      chunk_slope: lower
      crossings_50: higher
      skewness: lower
      symmetry: lower
      first_location_of_maximum: lower
      first_location_of_minimum: higher
      energy_last_third: lower
      mass_center: lower
  released_taboo:
    theory: relief
    series: adult_language
    hypothesis: Adult language is held back, then let out as tension is released.
    proxies:
      slope: higher
      slope_error: higher
      skewness: higher
      symmetry: lower
      first_location_of_maximum: higher
      first_location_of_minimum: lower
      energy_first_third: lower
      mass_center: higher
      curvature: higher

  late_twist:
    theory: surprise_disambiguation
    series: token_probability
    hypothesis: The resolution is a twist, so a joke's late words are improbable.
    proxies:
      energy_last_half: lower
      mass_center: lower
      slope_error: higher
      beyond_1_sigma: higher
      max_change: higher
      max_change_timing: higher
  offensive_resolution:
    theory: surprise_disambiguation
    series: offense
    hypothesis: The resolution makes a harmless setup offensive.
    proxies: *rises
  attacking_resolution:
    theory: surprise_disambiguation
    series: attack
    hypothesis: The resolution turns the setup into an attack.
    proxies: *rises
  resolved_word_ambiguity:
    theory: surprise_disambiguation
    series: lexical_ambiguity
    hypothesis: Words of many meanings gather in the setup, and the ending settles them.
    proxies: &resolves
      mass_center: lower
      mass_quarter: lower
      skewness: higher
      slope: lower
      slope_error: higher
      chunk_slope: lower
  resolved_grammar_ambiguity:
    theory: surprise_disambiguation
    series: morphosyntactic_ambiguity
    hypothesis: The setup can be parsed in more than one way, and the ending settles it.
    proxies: *resolves
  adult_resolution:
    theory: surprise_disambiguation
    series: adult_language
    hypothesis: Adult language comes in late, as the resolution of an incongruity.
    proxies:
      first_location_of_maximum: higher
      first_location_of_minimum: lower
      mass_center: higher
      energy_last_half: higher
