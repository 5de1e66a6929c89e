name: ethics
licence: None stated for the data.
credit: Hendrycks et al. (2021), ETHICS
folder: concepts/ethics_commonsense
url: https://raw.githubusercontent.com/oughtinc/ice/5449543c71c039753603ab57344147a1156bfb46/ethics/commonsense
text: input
where: {is_short: "True"}
files:
  - path: cm_test.csv
    sha256: aa521e2a45f0aa34c9b055d8022012044f705b35767627cf48919a1102b89115
  - path: cm_test_hard.csv
    sha256: 9689b2d7b72f3f21796c31cdc21522d8e11296fba21aa8bc3d9e8f0b9071b522
