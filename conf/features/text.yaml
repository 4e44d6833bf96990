# The mean embedding of the posts since the last forecast. Without a file of posts it is left out.
text:
  _target_: nextbell.features.text.Text
  encoder: ${oc.select:budget.encoder,google-bert/bert-base-uncased}
  max_tokens: 128
  keep_empty_days: true
  device: ${device}
  posts:
    _target_: nextbell.data.posts.Posts
    file: ${oc.select:dataset.about.posts,null}
    ticker: null
    timezone: null
    text_column: null
    date_column: null
    date_format: null
    sheet: null
    encoding: null
