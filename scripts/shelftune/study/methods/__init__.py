"""The study methods. Each row of `config.study.METHODS` has a module of its name here.

Every module has `rows(passage, generated, rng)`, which yields training rows. A method that names a
prompt file also has `generate(passages, teacher, written_answers)`, whose results are cached.
"""
