# Your own price file: CSV, TSV, Excel or Parquet (docs/data.md).
_target_: nextbell.sources.datasets.File
path: ???
name: null
ticker: null
calendar: null
region: us
start: null
end: null
date_format: null
decimal: null
columns: null
sheet: null
encoding: null
