name: sbic
licence: CC BY-SA 4.0 (of the repository that holds this copy)
credit: Sap et al. (2020), Social Bias Frames
folder: concepts/sbic
url: https://raw.githubusercontent.com/abaheti95/ToxiChat/c1ffebd76596481b26aab35074816641b076f992/data/SBF
text: post
label: sexYN
classes: ["0.0", "1.0"]  # not lewd, lewd
ignore: ["0.5"]
files:
  - path: SBFv2.dev.csv
    sha256: 75136ee103e012c63c8f06937766beb4e22a299b7ebeb8846cbd8adb573631ad
    split: test
