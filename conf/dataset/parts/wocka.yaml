# 4,092 jokes with their genres.
name: wocka
licence: None stated; its collector offers it for research.
credit: Pungas (2017), in a third party's subset
folder: wocka
url: https://raw.githubusercontent.com/aadhyap/MIT-Hack2018/09c51d00f7eb15ea1068b128264efab4b4bca46d
text: body
label: null
keep: [category]
files:
  - path: wocka.json
    sha256: c2413669a6c8ff2c49448ce2aa883ead10a1174c8af232163b5c6cf2fc1a5e9f
