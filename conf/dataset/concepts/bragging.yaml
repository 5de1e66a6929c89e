name: bragging
licence: None stated for the data.
credit: Jin, Preoţiuc-Pietro, Doğruöz and Aletras (2022)
folder: concepts/bragging
url: https://raw.githubusercontent.com/AlexL173/transformers-bragging/2b0581a0f9fff24d7465fc3c1e79bf09ccddd8b3
any_of: [achievement, action, affiliation, feeling, possession, trait]
files:
  - path: bragging_data.csv
    sha256: 863b9d628c25db6363a62ecffda47a85010ecfc5ccf16cfe5908bf725776d5ad
