# The same, without the days that have no posts.
defaults: [text, _self_]
text:
  keep_empty_days: false
