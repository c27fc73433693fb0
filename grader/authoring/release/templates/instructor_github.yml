# Grades << name >> with the hidden checks. Written by `grader ci << name >>`; yours to edit.
#
#   submissions/<< name >>/       a file or folder for each student, or a course site's download, unzipped
#   repositories/<< name >>.csv   students' git repositories, read with the secret GRADER_GIT_TOKEN
#   rosters/<< name >>.csv        who should have handed something in
#   grades/<< name >>/            adjustments.csv and replacements/, if staff have any
name: Grade << name >>

on:
  push:
    paths:
      - submissions/<< name >>/**
      - repositories/<< name >>.csv
      - rosters/<< name >>.csv
      - grades/<< name >>/**
      - assignments/<< name >>/**
      - solutions/<< name >>/**
      - << home >>/**
      - .github/workflows/grade-<< name >>.yml
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: grade-<< name >>-${{ github.ref }}

env:
  NAME: "<< name >>"

jobs:
  # The only job that is given the token. It runs no student's code.
  fetch:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    outputs:
      listed: ${{ steps.list.outputs.listed }}
    steps:
      - name: Refuse to publish grades
        env:
          PRIVATE: ${{ github.event.repository.private }}
        run: |
          if [ "$PRIVATE" = false ]; then
            echo "::error::This repository is public, so anyone could read the grades. Make it private."
            exit 1
          fi
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Look for a list of repositories
        id: list
        run: if [ -f "repositories/$NAME.csv" ]; then echo listed=true >> "$GITHUB_OUTPUT"; fi
      - uses: actions/setup-python@v6
        if: steps.list.outputs.listed
        with:
          python-version: "<< python >>"
      - name: Install the grader
        if: steps.list.outputs.listed
        run: python -P -m pip install --quiet << home >>/*.whl
      - name: Fetch students' repositories
        if: steps.list.outputs.listed
        env:
          GRADER_GIT_TOKEN: ${{ secrets.GRADER_GIT_TOKEN }}
        run: python -P -m grader fetch "repositories/$NAME.csv" --out "$RUNNER_TEMP/fetched"
      # An artifact refuses some file names that git allows.
      - name: Pack them
        if: steps.list.outputs.listed
        run: tar -C "$RUNNER_TEMP" -cf "$RUNNER_TEMP/fetched.tar" fetched
      - uses: actions/upload-artifact@v7
        if: steps.list.outputs.listed
        with:
          name: fetched
          path: ${{ runner.temp }}/fetched.tar
          overwrite: true
          retention-days: 1

  grade:
    needs: fetch
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "<< python >>"
      - name: Install the grader
        run: python -P -m pip install --quiet << home >>/*.whl -r << home >>/requirements.txt
      - uses: actions/download-artifact@v8
        if: needs.fetch.outputs.listed
        with:
          name: fetched
          path: ${{ runner.temp }}
      - name: Unpack students' repositories
        if: needs.fetch.outputs.listed
        run: tar -C "$RUNNER_TEMP" -xf "$RUNNER_TEMP/fetched.tar"
      - uses: actions/cache/restore@v5
        with:
          path: |
            grades/<< name >>/students
            grades/<< name >>/.origins.json
          key: grades-<< name >>-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: grades-<< name >>-
      - name: Grade what changed
        id: grade
        run: |
          # Always both, so that a student who is in neither any more is withdrawn.
          class=("submissions/$NAME" "$RUNNER_TEMP/fetched")
          mkdir -p "${class[@]}"
          if [ -z "$(find "${class[@]}" -mindepth 1 ! -name '.*' -print -quit)" ]; then
            echo "::notice::Nothing to grade yet: add submissions/$NAME/ or repositories/$NAME.csv."
            exit 0
          fi
          if [ -f "rosters/$NAME.csv" ]; then class+=(--roster "rosters/$NAME.csv"); fi
          status=0
          python -P -m grader grade "$NAME" "${class[@]}" --out "grades/$NAME" \
            > "$RUNNER_TEMP/summary" || status=$?
          cat "$RUNNER_TEMP/summary"
          head -c 500000 "$RUNNER_TEMP/summary" | sed 's/^/    /' >> "$GITHUB_STEP_SUMMARY"
          if [ "$status" -le 1 ]; then echo graded=true >> "$GITHUB_OUTPUT"; fi
          exit "$status"
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() && steps.grade.outputs.graded }}
        with:
          path: |
            grades/<< name >>/students
            grades/<< name >>/.origins.json
          key: grades-<< name >>-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.grade.outputs.graded }}
        with:
          name: grades-<< name >>
          path: grades/<< name >>
          overwrite: true
