site_name: bayeskit
site_description: Bayesian logistic and linear regression as scikit-learn estimators
theme: readthedocs
exclude_docs: |
  *.py
  __pycache__/

nav:
  - Getting started: index.md
  - Installing: installing.md
  - Coming from LogisticRegression: from-scikit-learn.md
  - Fitting: fitting.md
  - Groups: groups.md
  - Priors: priors.md
  - Reading a fit: reading.md
  - When a fit warns: warnings.md
  - Large data: large-data.md
  - Saving a model: saving.md
  - How it works: how-it-works.md
  - Speed: speed.md
  - Reference:
      - Estimators: reference/estimators.md
      - Functions: reference/functions.md
  - For developers: developers.md

validation:
  omitted_files: warn
  anchors: warn

markdown_extensions:
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            docstring_style: numpy
            docstring_section_style: list
            # The estimators' docstrings are put together on import.
            force_inspection: true
            show_root_heading: true
            show_root_full_path: false
            show_bases: false
            show_source: false
            separate_signature: true
