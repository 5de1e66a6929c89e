# How offensive each text is, from 0 to 5.
defaults: [semeval, _self_]
name: semeval_offense
rating: offense_rating
