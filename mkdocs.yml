# The manual as a site: `mkdocs serve` shows it, and `mkdocs build` writes it to site/.
site_name: nextbell
site_description: Stock forecasting experiments without look-ahead
strict: true
use_directory_urls: false
watch: [README.md, conf, examples, src]

# Adds the README as index.md and the reference, and makes links to the repository's other files work.
hooks: [scripts/manual/hooks.py]

nav:
  - Home: index.md
  - Tutorial: tutorial.md
  - A published method:
      - papers/README.md
      - papers/plstm_tal.md
      - papers/tablstm.md
      - papers/covid_ann.md
      - papers/dae_lstm.md
      - papers/bert_bilstm.md
  - An idea to a table:
      - study.md
      - extending.md
      - models.md
      - sweeps.md
      - comparisons.md
  - A ranking to orders:
      - predict.md
      - universes.md
      - formulas.md
      - backtest.md
  - Every run:
      - config.md
      - data.md
      - side_data.md
      - python.md
      - judging.md
  - Results: results.md
  - Reference:
      - Glossary: glossary.md
      - Options:
          - All options: options.md
      - Commands: reference/commands.md
      - Python: []
      - Economic series: economic_series.md
      - Stored files: stored.md
      - The project:
          - Architecture: architecture.md
          - Performance: performance.md
          - Contributing: repository/CONTRIBUTING.md
          - Changelog: repository/CHANGELOG.md

not_in_nav: |
  /repository/

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false # The theme's fonts would come from another host.
  icon:
    logo: material/bell-outline
  palette:
    primary: blue grey
    accent: blue
  features: [navigation.tabs, navigation.sections, navigation.footer, content.code.copy]

extra:
  generator: false
extra_css: [assets/manual.css]

markdown_extensions:
  - admonition
  - md_in_html
  - pymdownx.highlight: {pygments_lang_class: true}
  - pymdownx.superfences
  - toc: {permalink: true, toc_depth: 3}

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            allow_inspection: false # The source is read, and never imported.
            docstring_section_style: list
            extensions: [scripts/manual/docstrings.py]
            filters: ["!^_"]
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_root_heading: true
            show_source: false
