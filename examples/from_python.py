"""A walk-forward test on a DataFrame, without Hydra."""

from arch.data import sp500
from sklearn.linear_model import LogisticRegression

import nextbell

prices = sp500.load()  # Any table with dates and a close will do.
forecaster = nextbell.Forecaster(
    target=nextbell.Direction(horizon=1),
    features={"returns": nextbell.Returns(lags=5)},
    model=LogisticRegression(),
)
result = nextbell.run(prices, forecaster, calendar="XNYS")

print(result.scores.verdict)
print(result.predictions.tail())
