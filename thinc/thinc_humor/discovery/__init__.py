"""Discovery of features in the states of the backbone that predict the errors of the theories."""
