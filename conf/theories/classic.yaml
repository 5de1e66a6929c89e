# The three established theories, without the surprise disambiguation model.
names: [superiority, incongruity, relief]
