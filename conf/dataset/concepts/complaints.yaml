name: complaints
licence: None stated for the data.
credit: Preoţiuc-Pietro, Gaman and Aletras (2019)
folder: concepts/complaints
url: https://raw.githubusercontent.com/danielpreotiuc/complaints-social-media/54e3402c129341809b7f1d9889d9311c3f1c1c16
options: {names: [id, text, label, domain]}
files:
  - path: complaints-data.csv
    sha256: ae687761af2ba2785ee4b92fe50dd14a0f12e0b4c7397c931b7fbd468cbf63ef
