"""From a sample to a working config: what `init` and `validate --connect` do.

columns    what each column of a sample holds
roles      which of them are the score, the decision, the label, the id and the time
tasks      whether the model is binary, multiclass or a regression
draft      the commented config
conflicts  whether the chosen criteria can hold together; reach does its sums
probe      a config against the live topics
"""
