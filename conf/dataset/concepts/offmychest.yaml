name: offmychest
licence: CC BY 4.0
credit: Jaidka, Singh, Lu, Chhaya and Ungar (2020), CL-Aff OffMyChest
folder: concepts/offmychest
url: https://raw.githubusercontent.com/kj2013/claff-offmychest/34f86516ce4414e9028f1e67d0b5311bca2d597a/data/training%20data
text: full_text
label: null
files:
  - path: labeled_training_set.csv
    sha256: 31ea68ee25798b240e7b0e77a6f3a47952e231b9ff002712d75ad754eb823f15
