"""The study stage turns passages into questions and answers, from which a model learns facts."""
