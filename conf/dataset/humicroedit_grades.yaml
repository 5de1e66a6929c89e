# The mean funniness grade of each edited headline, from 0 to 3.
# With dataset.context=original, the real headline is read first.
defaults: [humicroedit, _self_]
name: humicroedit_grades
pair: []
text: edited
rating: meanGrade
group: original
