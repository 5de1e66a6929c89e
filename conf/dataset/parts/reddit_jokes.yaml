# 12,260 short Reddit posts with a log score of 2 or more. All are jokes.
name: reddit_jokes
licence: Reddit's terms of service
credit: Weller and Seppi (2020), rJokes
folder: rjokes
url: https://raw.githubusercontent.com/orionw/rJokesData/d48bedd71bdacc7557b84ad697bf556e7aad7c21/data
format: rjokes
where: {text: '(?i)(?!.*\bedit\b).{25,160}', log_score: '[2-9]|1\d'}
label: log_score
ranges: [[-1, -1], [2, 99]]
files:
  - path: dev.tsv.gz
    sha256: 8787317555ad6c11f27843c47aaf202ffef90a55a16f5829ef0a0bcc9ca6bde9
