# The latest moves of eight markets, as known when the forecast is issued.
world:
  _target_: nextbell.features.world.World
  limit: 4.0
  markets:
    sp500:
      _target_: nextbell.data.world.OtherMarket
      name: sp500
      ticker: ^GSPC
      calendar: XNYS
    ftse:
      _target_: nextbell.data.world.OtherMarket
      name: ftse
      ticker: ^FTSE
      calendar: XLON
    sse:
      _target_: nextbell.data.world.OtherMarket
      name: sse
      ticker: 000001.SS
      calendar: XSHG
    nifty:
      _target_: nextbell.data.world.OtherMarket
      name: nifty
      ticker: ^NSEI
      calendar: XBOM
    nikkei:
      _target_: nextbell.data.world.OtherMarket
      name: nikkei
      ticker: ^N225
      calendar: XTKS
    dax:
      _target_: nextbell.data.world.OtherMarket
      name: dax
      ticker: ^GDAXI
      calendar: XFRA
    russell2000:
      _target_: nextbell.data.world.OtherMarket
      name: russell2000
      ticker: ^RUT
      calendar: XNYS
    vix:
      _target_: nextbell.data.world.OtherMarket
      name: vix
      ticker: ^VIX
      calendar: XNYS
      delay: 15min
