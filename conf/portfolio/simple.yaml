# Only the simple strategies, whose keys are under backtest (docs/backtest.md).
{}
