# How funny each joke is, from 0 to 4. The other texts have no rating.
defaults: [semeval, _self_]
name: semeval_humor
rating: humor_rating
