# In CI a skipped test fails, so the public timings must lie beside the checkout. They are not part of this repository:
# set the variable SHARED_REPOSITORY to the one that holds them.
name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          path: main
      - uses: actions/checkout@v4
        with:
          repository: ${{ vars.SHARED_REPOSITORY }}
          path: shared
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: bash .ci/run
        working-directory: main
