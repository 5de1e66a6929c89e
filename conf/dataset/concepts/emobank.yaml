name: emobank
licence: CC BY-SA 4.0
credit: Buechel and Hahn (2017), EmoBank
folder: concepts/emobank
url: https://raw.githubusercontent.com/JULIELab/EmoBank/248ce2a43e165a66d31aeaed83cff9641d6654e0/corpus
label: null
files:
  - path: emobank.csv
    sha256: 1ade4a4a453e880c0f39d0536d2b355e8a716e0cf88236c64cdb4d438cf9605b
