site_name: latentcv
site_description: Nested cross-validation and permutation tests for PLS and functional PCA
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.sections]
hooks: [docs/hooks.py]
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true
      toc_depth: 3
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [python]
          options:
            docstring_style: numpy
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
nav:
  - Overview: index.md
  - Installing: installing.md
  - Guides:
      - Metabolomics: metabolomics.md
      - Finding markers: markers.md
      - Spectroscopy: spectroscopy.md
      - Multiway data: multiway.md
      - Eye tracking: eye-tracking.md
  - Topics:
      - Inputs: inputs.md
      - Models: models.md
      - Functional PCA: fpca.md
      - Curves with gaps: incomplete.md
      - Folds and permutations: folds.md
      - What the numbers mean: numbers.md
      - Intervals and comparisons: uncertainty.md
      - Preprocessing: preprocessing.md
      - Pipelines and tuning: pipelines.md
      - Plots, reports and files: output.md
      - Running: running.md
      - GPUs: gpu.md
  - Reference:
      - Performance: performance.md
      - Simulations: simulations.md
      - Migrating: migrating.md
      - API reference: reference.md
      - Limits: limits.md
  - The core:
      - Embedding: embedding.md
      - How it works: design.md
      - Extending: extending.md
      - GPU internals: gpu-internals.md
      - Developing: developing.md
