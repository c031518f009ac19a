# The hooks run the tools of the project's own environment, so they need no download and agree with CI.
repos:
  - repo: local
    hooks:
      - id: ruff
        name: ruff
        entry: .venv/bin/ruff check
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        types: [python]
        pass_filenames: false
      - id: imports
        name: import directions
        entry: .venv/bin/lint-imports
        language: system
        types: [python]
        pass_filenames: false
