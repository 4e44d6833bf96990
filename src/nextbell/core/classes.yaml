# Where stored runs find a class: its family, which never changes, and its path today.
# A new class needs no line, since it is stored under its import path. Add one when you move it,
# under the package that it was in.
core:
  - nextbell.core.stage.Stage
  - nextbell.core.storable.Storable
data:
  - nextbell.data.side.Source
decomposition:
  - nextbell.decomposition.base.Decomposition
  - nextbell.decomposition.ceemdan.Ceemdan
  - nextbell.decomposition.ssa.Ssa
  - nextbell.decomposition.vmd.Vmd
denoise:
  - nextbell.denoise.base.Denoiser
  - nextbell.denoise.base.TrailingFilter
  - nextbell.denoise.dae.LstmAutoencoder
  - nextbell.denoise.dae.Dae
  - nextbell.denoise.decomposed.DecompositionFilter
  - nextbell.denoise.decomposed.Ceemdan
  - nextbell.denoise.decomposed.Vmd
  - nextbell.denoise.decomposed.Ssa
  - nextbell.denoise.eemd.Eemd
  - nextbell.denoise.wavelet.Wavelet
evaluation:
  - nextbell.experiment.evaluation.splits.WalkForward
  - nextbell.experiment.evaluation.splits.Origins
features:
  - nextbell.features.alpha158.Alpha158
  - nextbell.features.base.FeatureSet
  - nextbell.features.candles.Candles
  - nextbell.features.candles.Styles
  - nextbell.features.columns.Columns
  - nextbell.features.components.Components
  - nextbell.features.covid30.Covid30
  - nextbell.features.formulas.feature_set.Formulas
  - nextbell.features.formulas.feature_set.FixedFormulas
  - nextbell.features.indicators.Indicators
  - nextbell.features.prices.Ohlcv
  - nextbell.features.prices.Close
  - nextbell.features.prices.Returns
  - nextbell.features.side.SideFeatures
  - nextbell.features.ta40.Ta40
  - nextbell.features.ta72.Ta72
  - nextbell.features.text.Text
  - nextbell.features.world.World
forecaster:
  - nextbell.forecaster.chain.Forecaster
  - nextbell.forecaster.cross_section.CrossSection
  - nextbell.forecaster.cross_section.CrossSectionalRank
  - nextbell.forecaster.cross_section.CrossSectionalZscore
  - nextbell.forecaster.neutral.Neutral
  - nextbell.forecaster.row_filter.RowFilter
  - nextbell.forecaster.scaling.Scaler
leakage:
  - nextbell.experiment.leakage.switches.WholeSeries
  - nextbell.experiment.leakage.switches.Peeking
  - nextbell.experiment.leakage.switches.Relabelled
  - nextbell.experiment.leakage.switches.Shuffled
  - nextbell.experiment.leakage.switches.Filtered
  - nextbell.experiment.leakage.switches.WholeDecomposition
models:
  - nextbell.models.arima.Arima
  - nextbell.models.base.Model
  - nextbell.models.chronos.Chronos
  - nextbell.models.cnn.Cnn
  - nextbell.models.cross_stock.CrossStock
  - nextbell.models.dlinear.DLinear
  - nextbell.models.ensemble.Ensemble
  - nextbell.models.following.Following
  - nextbell.models.garch.Garch
  - nextbell.models.har.Har
  - nextbell.models.mixer.MixerBlock
  - nextbell.models.mixer.Mixer
  - nextbell.models.mlp.Mlp
  - nextbell.models.network.Network
  - nextbell.models.passthrough.Passthrough
  - nextbell.models.patchtst.PatchTst
  - nextbell.models.peephole.PeepholeLstm
  - nextbell.models.per_component.PerComponent
  - nextbell.models.plstm_tal.Shortcut
  - nextbell.models.plstm_tal.PlstmTal
  - nextbell.models.recurrent.Encoder
  - nextbell.models.recurrent.Recurrent
  - nextbell.models.sequence_mlp.SequenceMlp
  - nextbell.models.series.SeriesModel
  - nextbell.models.signed_ridge.SignedRidge
  - nextbell.models.tabular.Tabular
  - nextbell.models.tcn.ResidualBlock
  - nextbell.models.tcn.Tcn
  - nextbell.models.transformer.Transformer
  - nextbell.models.two_stream_gru.TwoStreamGru
portfolio:
  - nextbell.portfolio.backtest.Backtest
  - nextbell.portfolio.optimized.Optimized
  - nextbell.portfolio.policy.Policy
  - nextbell.portfolio.strategies.Timing
  - nextbell.portfolio.strategies.BuyAndHold
  - nextbell.portfolio.strategies.EqualWeight
  - nextbell.portfolio.strategies.TopK
  - nextbell.portfolio.strategies.LongShort
selection:
  - nextbell.selection.base.Selector
  - nextbell.selection.base.Ranker
  - nextbell.selection.cae.ContractiveAutoencoder
  - nextbell.selection.cae.Cae
  - nextbell.selection.classical.Pca
  - nextbell.selection.classical.LassoRanker
  - nextbell.selection.classical.RidgeRanker
  - nextbell.selection.classical.ForestRanker
  - nextbell.selection.classical.SpearmanRanker
  - nextbell.selection.hybrid.Hybrid
  - nextbell.selection.tabnet.SelectingTabNet
  - nextbell.selection.tabnet.TabNetRanker
sources:
  - nextbell.data.datasets.base.Dataset
  - nextbell.data.datasets.fixed.StockNet
  - nextbell.data.datasets.fixed.Sample
  - nextbell.data.datasets.fixed.Simulated
  - nextbell.data.datasets.own.OwnPrices
  - nextbell.data.datasets.own.File
  - nextbell.data.datasets.own.InMemory
  - nextbell.data.datasets.base.Published
  - nextbell.data.datasets.yahoo.FromYahoo
  - nextbell.data.datasets.yahoo.Yahoo
  - nextbell.data.fred_md.FredMd
  - nextbell.data.posts.Posts
  - nextbell.data.publishers.Publisher
  - nextbell.data.publishers.Fred
  - nextbell.data.publishers.FamaFrench
  - nextbell.data.publishers.Shiller
  - nextbell.data.publishers.AkShare
  - nextbell.data.publishers.Shibor
  - nextbell.data.publishers.IndexValuation
  - nextbell.data.series.SideSeries
  - nextbell.data.datasets.universes.UniverseDataset
  - nextbell.data.datasets.csi300.Csi300
  - nextbell.data.datasets.own.UniverseFiles
  - nextbell.data.datasets.own.InMemoryUniverse
  - nextbell.data.datasets.fixed.PlantedUniverse
  - nextbell.data.datasets.yahoo.YahooUniverse
  - nextbell.data.world.OtherMarket
store:
  - nextbell.runs.store.targets.StandIn
targets:
  - nextbell.targets.base.Target
  - nextbell.targets.calibration.Errors
  - nextbell.targets.calibration.Calibrator
  - nextbell.targets.change_point.ChangePoint
  - nextbell.targets.classes.Classes
  - nextbell.targets.classes.TwoClasses
  - nextbell.targets.direction.Direction
  - nextbell.targets.direction.ReturnIncrease
  - nextbell.targets.path.PricePath
  - nextbell.targets.price.FutureCloses
  - nextbell.targets.price.Price
  - nextbell.targets.price.Return
  - nextbell.targets.rank.Rank
  - nextbell.targets.trend.Trend
  - nextbell.targets.volatility.Volatility
training:
  - nextbell.numerics.training.tabnet.TabNetModule
  - nextbell.numerics.training.trainer.Trainer
tuning:
  - nextbell.tuning.search.Search
  - nextbell.tuning.tuner.Tuner
