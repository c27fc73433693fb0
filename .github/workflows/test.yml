name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: test-${{ github.ref }}
  cancel-in-progress: true

jobs:
  everything:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm # root on Debian, as the sandbox's tests need
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: .ci/run

  stored-formats:
    strategy:
      fail-fast: false
      matrix:
        python: ["3.12", "3.13", "3.14", "3.15"]
    runs-on: ubuntu-latest
    container: python:${{ matrix.python }} # root on Debian, as the sandbox needs
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: python -m pip install --quiet --editable . pandas
      - run: python -m pytest tests/formats

  student:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Release an assignment
        run: |
          python -m pip install --quiet '.[course]'
          python -P -m grader release regularization --out "$RUNNER_TEMP/my work"
      - name: Set up as a student does
        working-directory: ${{ runner.temp }}/my work
        run: |
          python -m venv .venv
          PATH=$PWD/.venv/bin:$PWD/.venv/Scripts:$PATH
          python -m pip install --quiet -r requirements.txt
      - name: The stub fails, an endless loop is stopped, and the reference passes
        working-directory: ${{ runner.temp }}/my work
        run: |
          PATH=$PWD/.venv/bin:$PWD/.venv/Scripts:$PATH
          reference=$GITHUB_WORKSPACE/solutions/regularization/regularization.py
          fails() {
            local status=0
            python -m grader check > printed || status=$?
            cat printed
            test "$status" = 1
            grep -q "$1" printed
          }
          fails "Score: 0/100"
          cp "$reference" .
          printf '\ndef compute_cost_linear_reg(X, y, w, b, lambda_=1):\n    while True: pass\n' >> regularization.py
          fails "time limit"
          cp "$reference" .
          python -m grader check --html --junit junit.xml
          python -m pytest --quiet
