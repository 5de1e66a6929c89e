# Puns, against proverbs and plain sentences: 1,071 train, 177 dev and 1,341 test.
# It shares texts with pun_of_the_day.
name: puneval
licence: None stated for the data.
credit: Miller et al. (2017), Sun et al. (2022) and Xu et al. (2024), as corrected by Zangari et al. (2025)
folder: puneval
url: https://raw.githubusercontent.com/alezanga/punintended/26f1a74d3e356681dac38cc19cceac2790e3f4f8/data/public/puneval
files:
  - path: train.json
    sha256: 9426522f76a064a7a019c3716fbec3f0a638e3c897f0297187d8bcd323cceaa4
    split: train
  - path: val.json
    sha256: 63d48213860390bff58fb9f525db222c96e28fe60e43484d4a320465700f34d4
    split: dev
  - path: test.json
    sha256: 61ff0814309e646ecf9f5744d8fde316981877f672e61037c6eb19b8f1c04f68
    split: test
