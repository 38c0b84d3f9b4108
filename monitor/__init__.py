"""gapwatch: a drift and fairness monitor for models in production."""
