name: trac_aggression
licence: Apache-2.0
credit: Kumar, Ojha, Malmasi and Zampieri (2018), TRAC-1
folder: concepts/trac_aggression
url: https://raw.githubusercontent.com/kmi-linguistics/trac-1/cc0ec40468e2bbe9549c30ee8d016424479cd9bf/english
options: {names: [id, text, label]}
classes: [NAG, OAG]  # not aggressive, overtly aggressive
ignore: [CAG]  # Covert aggression includes sarcasm, which is too close to humor.
files:
  - path: agr_en_train.csv
    sha256: 3438d44fdc1df17fa9cf20bf0330f3e266483eb2a8c24d79631b5355a1143dac
