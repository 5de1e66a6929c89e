# 2,878 puns on two senses of a word (homographic) or on two words of one sound (heterographic),
# with the character offset of the pun word.
name: pun_location
licence: Reported as CC BY 4.0, in part CC BY-NC 4.0
credit: Miller, Hempelmann and Gurevych (2017), SemEval-2017 Task 7
folder: pun_location
url: https://raw.githubusercontent.com/zoezou2015/PunLocation/e6d31acf45eace6bd08fa6a8a124ee37e9be8a0c/datasets
format: pun_location
turn: start
keep: [file]
files:
  - path: subtask2-homographic-test.xml
    sha256: ab90f7dc9daa4276aee02c49b43e87dd647617e681d1215dcd0aec9d6e7adf40
  - path: subtask2-homographic-test.gold
    sha256: 178d1bb93e97ff4d1689678b371e566bac5fa9e586723c843fc410e63d0e933d
    column: label
  - path: subtask2-heterographic-test.xml
    sha256: c2af34e9f01530e6746df6ee22401e97c24d9c94e950157dc33a160460483341
  - path: subtask2-heterographic-test.gold
    sha256: a9919564995003da5f0ee9a2b45aafea0bbdd2d79e33c51146adbf4112d7d84e
    column: label
