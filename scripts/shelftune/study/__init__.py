"""A teacher turns passages into questions and restatements, from which a model can learn facts."""
