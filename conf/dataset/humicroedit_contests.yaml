# Which of two edits of one headline has the higher grade, for every two: 9,615 pairs and 1,186 ties.
defaults: [humicroedit, _self_]
name: humicroedit_contests
format: humicroedit_contests
pair: [edited_a, edited_b]
winner: winner
group: original
