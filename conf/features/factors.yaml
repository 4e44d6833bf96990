# Macro, valuation, risk and attention series, as they stood each day (docs/economic_series.md).
factors:
  _target_: nextbell.features.side.SideFeatures
  region: ${dataset.region}
  series:
    # These six are revised, and are read from FRED-MD's monthly editions, which begin in 1999-08.
    us_rates:
      _target_: nextbell.data.fred_md.FredMd
      file: factors/fred_md_vintages.zip
      regions: [us]
      columns:
        fed_funds_change: {column: FEDFUNDS, transform: diff}
        bill_6m_change: {column: TB6MS, transform: diff}
        yield_1y_change: {column: GS1, transform: diff}
        yield_5y_change: {column: GS5, transform: diff}
        aaa_yield_change: {column: AAA, transform: diff}
        credit_spread: {column: BAA, minus: AAA}
        term_spread: {column: GS10, minus: TB3MS}
        paper_spread: COMPAPFFx
    us_currencies:
      _target_: nextbell.data.fred_md.FredMd
      file: factors/fred_md_vintages.zip
      regions: [us]
      columns:
        yen_change: {column: EXJPUSx, transform: log_change}
        pound_change: {column: EXUSUKx, transform: log_change}
    us_labour:
      _target_: nextbell.data.fred_md.FredMd
      file: factors/fred_md_vintages.zip
      regions: [us]
      columns:
        unemployment_change: {column: UNRATE, transform: diff}
        unemployment_duration_change: {column: UEMPMEAN, transform: diff}
        payroll_growth: {column: PAYEMS, transform: log_change}
        factory_job_growth: {column: MANEMP, transform: log_change}
        labour_force_growth: {column: CLF16OV, transform: log_change}
        jobless_claims_growth: {column: CLAIMSx, transform: log_change}
        factory_hours_change: {column: AWHMAN, transform: diff}
        wage_growth: {column: CES0600000008, transform: yoy}
        consumer_sentiment_change: {column: UMCSENTx, transform: diff}
    us_activity:
      _target_: nextbell.data.fred_md.FredMd
      file: factors/fred_md_vintages.zip
      regions: [us]
      aliases: {WPSFD49207: PPIFGS}
      columns:
        cpi_inflation: {column: CPIAUCSL, transform: log_change}
        cpi_inflation_yoy: {column: CPIAUCSL, transform: yoy}
        ppi_inflation: {column: WPSFD49207, transform: log_change}
        metals_inflation: {column: PPICMM, transform: log_change}
        production_growth: {column: INDPRO, transform: log_change}
        equipment_growth: {column: IPBUSEQ, transform: log_change}
        capacity_use_change: {column: CUMFNS, transform: diff}
        retail_sales_growth: {column: RETAILx, transform: log_change}
        housing_starts_growth: {column: HOUST, transform: log_change}
        permits_growth: {column: PERMIT, transform: log_change}
    us_income_money:
      _target_: nextbell.data.fred_md.FredMd
      file: factors/fred_md_vintages.zip
      regions: [us]
      aliases: {BOGMBASE: AMBSL}
      columns:
        income_growth: {column: RPI, transform: log_change}
        consumption_growth: {column: DPCERA3M086SBEA, transform: log_change}
        pce_inflation: {column: PCEPI, transform: log_change}
        durable_orders_growth: {column: AMDMNOx, transform: log_change}
        m2_growth: {column: M2SL, transform: log_change}
        monetary_base_growth: {column: BOGMBASE, transform: log_change}
        business_loan_growth: {column: BUSLOANS, transform: log_change}
        property_loan_growth: {column: REALLN, transform: log_change}
    us_inventories:
      _target_: nextbell.data.fred_md.FredMd
      file: factors/fred_md_vintages.zip
      regions: [us]
      columns:
        trade_sales_growth: {column: CMRMTSPLx, transform: log_change}
        inventory_growth: {column: BUSINVx, transform: log_change}
        inventory_ratio_change: {column: ISRATIOx, transform: diff}
        consumer_credit_growth: {column: NONREVSL, transform: log_change}
        vacancy_ratio_change: {column: HWIURATIO, transform: diff}
    # On FRED the next business day, which a long weekend puts off.
    us_yield_10y:
      _target_: nextbell.data.series.SideSeries
      file: factors/DGS10.csv
      publisher: {_target_: nextbell.data.publishers.Fred, series: DGS10}
      home: https://fred.stlouisfed.org/series/DGS10
      lag: 4 days
      regions: [us]
      revised: false
      published: "1962-01-02"
      columns:
        yield_10y_change: {column: DGS10, transform: diff, periods: 5}
    us_yield_3m:
      _target_: nextbell.data.series.SideSeries
      file: factors/DGS3MO.csv
      publisher: {_target_: nextbell.data.publishers.Fred, series: DGS3MO}
      home: https://fred.stlouisfed.org/series/DGS3MO
      lag: 4 days
      regions: [us]
      revised: false
      published: "1981-09-01"
      columns:
        yield_3m_change: {column: DGS3MO, transform: diff, periods: 5}
    # Published each Monday, or Tuesday after a holiday. Its weights are revised every year.
    us_dollar:
      _target_: nextbell.data.series.SideSeries
      file: factors/DTWEXBGS.csv
      publisher: {_target_: nextbell.data.publishers.Fred, series: DTWEXBGS}
      home: https://fred.stlouisfed.org/series/DTWEXBGS
      lag: 9 days
      revised: true
      published: "2019-02-04"
      columns:
        dollar_change: {column: DTWEXBGS, transform: log_change, periods: 5}
    # Published weekly. A trailing mean stays positive through April 2020.
    oil:
      _target_: nextbell.data.series.SideSeries
      file: factors/DCOILWTICO.csv
      publisher: {_target_: nextbell.data.publishers.Fred, series: DCOILWTICO}
      home: https://fred.stlouisfed.org/series/DCOILWTICO
      lag: 10 days
      revised: false
      published: "1986-01-02"
      columns:
        oil_change: {column: DCOILWTICO, mean: 5, transform: log_change, periods: 20}
    # Cboe publishes it at 16:15 in New York. Values before this method's launch were computed later.
    vix:
      _target_: nextbell.data.series.SideSeries
      file: factors/VIXCLS.csv
      publisher: {_target_: nextbell.data.publishers.Fred, series: VIXCLS}
      home: https://fred.stlouisfed.org/series/VIXCLS
      lag: 0 days
      revised: false
      published: "2003-09-22"
      columns:
        log_vix: {column: VIXCLS, transform: log}
    # Published one to two months late, and the whole history is recomputed each time.
    us_styles:
      _target_: nextbell.data.series.SideSeries
      file: factors/ff5_daily.csv
      publisher:
        _target_: nextbell.data.publishers.FamaFrench
        dataset: F-F_Research_Data_5_Factors_2x3_daily
      home: https://mba.tuck.dartmouth.edu/pages/faculty/ken.french/data_library.html
      date: 1
      missing: [-99.99, -999]
      lag: 70 days
      regions: [us]
      revised: true
      published: "2015-01-01"
      columns:
        size_premium: {column: SMB, mean: 21}
        value_premium: {column: HML, mean: 21}
        profitability_premium: {column: RMW, mean: 21}
        investment_premium: {column: CMA, mean: 21}
    # Earnings and dividends are interpolated from a later quarter's, and are final after the lag.
    us_valuation:
      _target_: nextbell.data.series.SideSeries
      file: factors/shiller_ie_data.xls
      publisher: {_target_: nextbell.data.publishers.Shiller}
      home: https://shillerdata.com (ie_data.xls)
      sheet: Data
      date: 1
      frequency: month
      lag: 6 months
      regions: [us]
      revised: false
      published: "2000-03-15"
      columns:
        price_earnings: {column: P, over: E, transform: log}
        price_dividend: {column: P, over: D, transform: log}
        cape: {column: CAPE, transform: log}
        payout_ratio: {column: D, over: E, transform: log}
        earnings_growth: {column: E, transform: log_change, periods: 12}
    # The lag of the inputs; the authors update their file once a year.
    us_book_value:
      _target_: nextbell.data.series.SideSeries
      file: factors/goyal_welch.csv
      older_file: factors/goyal_welch_2022.xlsx
      url: "https://docs.google.com/spreadsheets/d/1bM7vCWd3WOt95Sf9qjLPZjoiafgF_8EG/gviz/tq?tqx=out:csv&sheet=Monthly"
      home: https://sites.google.com/view/agoyal145
      sheet: Monthly
      date: 1
      frequency: month
      lag: 3 months
      regions: [us]
      revised: true
      published: "2008-07-01"
      columns:
        book_to_market: b/m
        net_issuance: ntis
    # The last month is revised as newspapers reach the archive.
    policy_uncertainty:
      _target_: nextbell.data.series.SideSeries
      file: factors/epu_us_daily.csv
      url: https://www.policyuncertainty.com/media/All_Daily_Policy_Data.csv
      home: https://www.policyuncertainty.com/us_monthly.html
      date: [year, month, day]
      lag: 2 days
      revised: true
      published: "2013-08-01"
      columns:
        policy_uncertainty: {column: daily_policy_index, mean: 7, transform: log}
    # Updated weekly, and revised.
    geopolitical_risk:
      _target_: nextbell.data.series.SideSeries
      file: factors/gpr_daily.xls
      older_file: factors/gpr_daily.csv
      url: https://www.matteoiacoviello.com/gpr_files/data_gpr_daily_recent.xls
      home: https://www.matteoiacoviello.com/gpr.htm (the daily file)
      date: DAY
      lag: 8 days
      revised: true
      published: "2021-11-01"
      columns:
        geopolitical_risk: {column: GPRD, mean: 7, transform: log}
        geopolitical_threats: {column: GPRD_THREAT, mean: 7, transform: log}
        geopolitical_acts: {column: GPRD_ACT, mean: 7, transform: log}
    # Resampled at each request, and saved by hand. Column names follow the site's language.
    us_attention:
      _target_: nextbell.data.series.SideSeries
      file: factors/google_trends_stocks_us.csv
      home: https://trends.google.com (the term "stocks", United States, since 2004)
      date: 1
      frequency: month
      missing: ["<1"]
      lag: 5 days
      regions: [us]
      revised: true
      published: "2008-08-05"
      optional: true
      columns:
        search_attention_change: {column: 2, transform: log_change}
    china_cpi:
      _target_: nextbell.data.series.SideSeries
      file: factors/china_cpi.csv
      publisher: {_target_: nextbell.data.publishers.AkShare, function: macro_china_cpi}
      home: AKShare's macro_china_cpi(), https://akshare.akfamily.xyz
      frequency: month
      lag: 22 days
      regions: [china]
      revised: false
      published: "2008-02-01"
      columns:
        china_cpi_yoy: 全国-同比增长
        china_cpi_mom: 全国-环比增长
        china_cpi_rural_gap: {column: 农村-同比增长, minus: 城市-同比增长}
    # Rows before the start carry the 1st of the month, which is before their release.
    china_cpi_surprise:
      _target_: nextbell.data.series.SideSeries
      file: factors/china_cpi_releases.csv
      publisher: {_target_: nextbell.data.publishers.AkShare, function: macro_china_cpi_yearly}
      home: AKShare's macro_china_cpi_yearly(), https://akshare.akfamily.xyz
      release_column: 日期
      start: "2010-12-11"
      timezone: Asia/Shanghai
      max_age: 70 days
      regions: [china]
      revised: false
      published: "2010-12-11"
      ended: true  # In August 2025.
      optional: true
      columns:
        china_cpi_surprise: {column: 今值, minus: 预测值}
    china_ppi:
      _target_: nextbell.data.series.SideSeries
      file: factors/china_ppi.csv
      publisher: {_target_: nextbell.data.publishers.AkShare, function: macro_china_ppi}
      home: AKShare's macro_china_ppi(), https://akshare.akfamily.xyz
      frequency: month
      lag: 22 days
      regions: [china]
      revised: false
      published: "2006-02-01"
      columns:
        china_ppi_yoy: 当月同比增长
        china_ppi_yoy_change: {column: 当月同比增长, transform: diff}
    china_pmi:
      _target_: nextbell.data.series.SideSeries
      file: factors/china_pmi.csv
      publisher: {_target_: nextbell.data.publishers.AkShare, function: macro_china_pmi}
      home: AKShare's macro_china_pmi(), https://akshare.akfamily.xyz
      frequency: month
      lag: 5 days
      regions: [china]
      revised: false
      published: "2008-02-01"
      columns:
        china_pmi: 制造业-指数
        china_pmi_change: {column: 制造业-指数, transform: diff}
        china_services_pmi: 非制造业-指数
    # M2 and M1 have been redefined, and their past restated.
    china_money:
      _target_: nextbell.data.series.SideSeries
      file: factors/china_money_supply.csv
      publisher: {_target_: nextbell.data.publishers.AkShare, function: macro_china_money_supply}
      home: AKShare's macro_china_money_supply(), https://akshare.akfamily.xyz
      frequency: month
      lag: 22 days
      regions: [china]
      revised: true
      published: "2008-02-01"
      columns:
        china_m2_yoy: 货币和准货币(M2)-同比增长
        china_m1_yoy: 货币(M1)-同比增长
        china_m0_yoy: 流通中的现金(M0)-同比增长
        china_m1_m2_gap: {column: 货币(M1)-同比增长, minus: 货币和准货币(M2)-同比增长}
    china_shibor:
      _target_: nextbell.data.series.SideSeries
      file: factors/shibor.csv
      older_file: factors/shibor_3m.csv
      publisher: {_target_: nextbell.data.publishers.Shibor}
      home: https://www.shibor.org
      date: 1
      aliases: {3M: "SHIBOR:3个月"}
      timezone: Asia/Shanghai
      lag: 0 days
      regions: [china]
      revised: false
      published: "2007-01-04"
      columns:
        shibor_3m: 3M
        shibor_3m_change: {column: 3M, transform: diff, periods: 5}
    china_shibor_curve:
      _target_: nextbell.data.series.SideSeries
      file: factors/shibor.csv
      older_file: factors/shibor_2006_2018.csv
      publisher: {_target_: nextbell.data.publishers.Shibor}
      home: https://www.shibor.org
      date: 1
      aliases: {O/N: 1D}
      timezone: Asia/Shanghai
      lag: 0 days
      regions: [china]
      revised: false
      published: "2007-01-04"
      columns:
        shibor_overnight: O/N
        shibor_1w_change: {column: 1W, transform: diff, periods: 5}
        shibor_slope: {column: 1Y, minus: 1M}
    china_yuan:
      _target_: nextbell.data.series.SideSeries
      file: factors/DEXCHUS.csv
      publisher: {_target_: nextbell.data.publishers.Fred, series: DEXCHUS}
      home: https://fred.stlouisfed.org/series/DEXCHUS
      lag: 9 days
      regions: [china]
      revised: false
      published: "1981-01-02"
      columns:
        yuan_change: {column: DEXCHUS, transform: log_change, periods: 5}
    # A vendor computes this and the next, and does not say that it leaves the past alone.
    china_valuation:
      _target_: nextbell.data.series.SideSeries
      file: factors/csi300_pe_pb.csv
      publisher: {_target_: nextbell.data.publishers.IndexValuation, symbol: 沪深300}
      home: https://legulegu.com (CSI 300; columns date, pe, pb)
      timezone: Asia/Shanghai
      lag: 1 day
      regions: [china]
      revised: true
      published: "2005-04-08"
      optional: true
      columns:
        csi300_price_earnings: {column: pe, transform: log}
        csi300_price_book: {column: pb, transform: log}
        csi300_return_on_equity: {column: pb, over: pe}
    # Each row is one trading day, usually a month's last.
    china_market_pe:
      _target_: nextbell.data.series.SideSeries
      file: factors/sse_pe_monthly.csv
      publisher: {_target_: nextbell.data.publishers.AkShare, function: stock_market_pe_lg}
      home: AKShare's stock_market_pe_lg(), https://akshare.akfamily.xyz
      frequency: day
      timezone: Asia/Shanghai
      max_age: 70 days
      lag: 1 day
      regions: [china]
      revised: true
      published: "1999-01-29"
      optional: true
      columns:
        shanghai_price_earnings: {column: 平均市盈率, transform: log}
