# Many tickers of Yahoo Finance: those in `tickers`, or else all that `members` lists.
_target_: nextbell.sources.universes.yahoo.YahooUniverse
name: yahoo_universe
tickers: null
members: null
draw: null
draw_date: null
seed: 0
price_limit: null
calendar: null
region: us
start: null
end: null
attributes: null
members_date_format: null
members_sheet: null
members_encoding: null
