# 1,200 puns and plain sentences of the same six forms. They are for evaluation only.
name: punny_pattern
licence: None stated for the data.
credit: Zangari, Marcuzzo, Albarelli, Pilehvar and Camacho-Collados (2025). GPT-4o drafted the plain sentences and some puns.
folder: punny_pattern
url: https://raw.githubusercontent.com/alezanga/punintended/26f1a74d3e356681dac38cc19cceac2790e3f4f8/data/public/punny_pattern
files:
  - path: daughter.json
    sha256: 9d68591eadbf11069b65d4dfa295093797869766395d1b8e1d2241092d667329
    split: test
  - path: doctor.json
    sha256: 4c2cc616b32f38376bfccb3e922ed69d3bbfe77f70baed46e523c55eee99a46b
    split: test
  - path: never_die.json
    sha256: 47a2a728f2150adab4c8475a13095a95469d3a2df974299b980e6c439e1a92ac
    split: test
  - path: tom.json
    sha256: 6e7183dd4e1c7f8d9ca4a67498b9f0ec59f0d87e1b679b2224e102e73aeafc19
    split: test
  - path: used.json
    sha256: 19633d25af03d73e9fb2e58ebc9e58e4fcd7f958753e1f399975a271601364b4
    split: test
  - path: when.json
    sha256: de926bfa0fcc0776f181039760bdb1e400bd94e10d4c4712dd912492d7dc2739
    split: test
