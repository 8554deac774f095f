# `make docs` builds the manual into site/. manual/hooks.py adds README.md as the home page, and the reference.
site_name: Merope
strict: true
hooks: [manual/hooks.py]
watch: [README.md]

nav:
  - Start:
      - Overview: index.md
      - install.md
      - tutorial.md
      - concepts.md
      - identity.md
      - performance.md
      - Moving here:
          - from-icefall.md
          - from-returnn.md
          - from-sisyphus.md
          - upgrading.md
  - Guides:
      - Data:
          - formats.md
          - data.md
          - corpora.md
      - Models and training:
          - models.md
          - pretrained.md
          - training.md
          - gpu.md
      - Decoding:
          - search.md
          - tuning.md
          - lexicons.md
          - lattices.md
          - alignment.md
          - long-recordings.md
      - Results:
          - scoring.md
          - report.md
          - tools.md
      - Running experiments:
          - manager.md
          - inspection.md
          - web.md
          - clusters.md
          - runtime.md
  - Extending:
      - parts.md
      - own-model.md
      - own-training.md
      - own-job.md
      - kernels.md
      - architecture.md
      - contributing.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  custom_dir: manual/theme
  font: false  # the site loads nothing from the network
  icon: {logo: material/waveform}
  features:
    - content.code.copy
    - navigation.footer
    - navigation.sections
    - navigation.tabs
    - navigation.tabs.sticky
    - search.highlight
    - toc.follow
  palette:
    - media: "(prefers-color-scheme: light)"
      scheme: default
      toggle: {icon: material/weather-night, name: Dark colours}
    - media: "(prefers-color-scheme: dark)"
      scheme: slate
      toggle: {icon: material/weather-sunny, name: Light colours}

extra_css: [assets/manual.css]
extra:
  generator: false
  polyfills: [assets/iframe-worker.js]  # without one of this name, the offline plugin loads one from the network

plugins:
  - search:
      separator: '[\s\-_.,:=()\[\]"/`]+'
      fields:
        title: {boost: 3}  # by default, one word in a title outweighs all words in a text
  - offline

markdown_extensions:
  - attr_list
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
      slugify: !!python/object/apply:pymdownx.slugs.slugify {kwds: {case: lower}}  # as on GitHub
