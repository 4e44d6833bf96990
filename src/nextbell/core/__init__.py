"""What every package shares: contracts, the cache and errors. It imports no other package.

Public names:

- `stage.Stage`, `storable.Storable`: the contracts of a step of a run, and of what a bundle may
  name.
- `samples.Samples`, `samples.Task`, `paths.Paths`: what a model is given, and what a series model
  gives.
- `frame.Frame`, `frame.LazyFrame`: named blocks of input columns.
- `diagnostic.Diagnostic`: what a stage has to show.
- `errors.UserError`, `errors.choose`: a user's mistake, as one message.
- `cache.Cache`, `fingerprint.fingerprint`: results kept on disk, and the digests that key them.
- `files.atomic`, `files.write_text`: writes that cannot be left half done.
- `own_code.find_own_code`: where the user's modules are found, and who may import them.
- `progress.notice`, `progress.track`: messages and progress bars.
- `workers.Workers`, `workers.side_by_side`, `threads.allotted`: work on several cores.
"""
