# Runs the public checks on each push. This score is advice: your grade comes from your instructor's run.
name: Check kinds

on:
  push:
    branches: ["**"]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: check-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
      - name: Install the grader
        run: python -P -m pip install --quiet -r requirements.txt
      - name: Run the public checks
        run: python -P -m grader check --github --junit junit.xml --html report.html
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: report
          path: |
            report.html
            junit.xml
          retention-days: 14
