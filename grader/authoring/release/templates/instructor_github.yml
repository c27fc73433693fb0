# Grades << name >> with the hidden checks. Written by `grader ci << name >>`; yours to edit.
#
#   submissions/<< name >>/       a file or folder for each student, or a course site's download, unzipped
#   repositories/<< name >>.csv   students' git repositories, read with the secret GRADER_GIT_TOKEN
#   rosters/<< name >>.csv        who should have handed something in
#   grades/<< name >>/            adjustments.csv and replacements/, if staff have any
#
# The class's record is kept on the branch numgrader-record/<< name >>. Do not delete it.
# To set or move the due time, run `grader ci << name >> --due TIME`, which changes only the lines marked "due".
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
    inputs:
      decision:
        description: 'A decision by staff, if any, such as: accept ada --why "Read by hand"'

permissions:
  contents: read

concurrency:
  group: grade-<< name >>

env:
  NAME: "<< name >>"
  DUE: "" # due
  RECORD: numgrader-record/<< name >>

jobs:
  # The only job that is given the token. It runs no student's code.
  fetch:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    outputs:
      listed: ${{ steps.list.outputs.listed }}
      recorded: ${{ steps.list.outputs.recorded }}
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
      - name: Look for the record, and for a list of repositories
        id: list
        run: |
          branch=$(git ls-remote origin "refs/heads/$RECORD")
          if [ -n "$branch" ]; then echo recorded=true >> "$GITHUB_OUTPUT"; fi
          if [ ! -f "repositories/$NAME.csv" ]; then exit 0; fi
          echo listed=true >> "$GITHUB_OUTPUT"
          if [ -z "$DUE" ]; then
            echo "::error::With no due time, a push after the deadline would count. Run: grader ci $NAME --due TIME"
            exit 1
          fi
          due=$(date -d "$DUE" +%s)
          if [ -z "$branch" ] && [ "$(date +%s)" -gt "$due" ] && [ "$GITHUB_EVENT_NAME" != workflow_dispatch ]; then
            echo "::error::The due time is past, and there is no branch $RECORD to say what was on time." \
              "Restore it, or start this workflow by hand to grade the repositories as they are now."
            exit 1
          fi
      - uses: actions/setup-python@v6
        if: steps.list.outputs.listed
        with:
          python-version: "<< python >>"
      - name: Install the grader
        if: steps.list.outputs.listed
        run: python -P -m pip install --quiet << home >>/*.whl
      # GitHub starts a scheduled run late, so one is scheduled early and waits here.
      - name: Wait, if the due time is within the hour
        if: steps.list.outputs.listed
        run: |
          left=$(($(date -d "$DUE" +%s) - $(date +%s) - 5))
          if [ "$GITHUB_EVENT_NAME" = schedule ] && [ "$left" -gt 0 ] && [ "$left" -lt 3600 ]; then sleep "$left"; fi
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
          retention-days: 7

  grade:
    needs: fetch
    runs-on: ubuntu-latest
    timeout-minutes: 120
    outputs:
      restored: ${{ steps.restore.outputs.commit }}
      recorded: ${{ steps.grade.outputs.recorded }}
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
      - uses: actions/checkout@v6
        if: needs.fetch.outputs.recorded
        with:
          ref: numgrader-record/<< name >>
          path: .record
          persist-credentials: false
      - name: Restore the record
        id: restore
        if: needs.fetch.outputs.recorded
        run: |
          mkdir -p "grades/$NAME"
          cat .record/record.sqlite.* > "grades/$NAME/record.sqlite"
          echo "commit=$(git -C .record rev-parse HEAD)" >> "$GITHUB_OUTPUT"
      - name: Make the decision
        if: inputs.decision
        env:
          DECISION: ${{ inputs.decision }}
        run: printf %s "$DECISION --by '$GITHUB_ACTOR'" | xargs python -P -m grader decide "grades/$NAME"
      - name: Grade what changed
        id: grade
        run: |
          class=()
          for folder in "submissions/$NAME" "$RUNNER_TEMP/fetched"; do
            if [ -n "$(find "$folder" -mindepth 1 ! -name '.*' -print -quit 2> /dev/null)" ]; then class+=("$folder"); fi
          done
          if [ "${#class[@]}" = 0 ] && [ ! -f "grades/$NAME/record.sqlite" ]; then
            echo "::notice::Nothing to grade yet: add submissions/$NAME/ or repositories/$NAME.csv."
            exit 0
          fi
          if [ -f "rosters/$NAME.csv" ]; then class+=(--roster "rosters/$NAME.csv"); fi
          if [ -n "$DUE" ]; then class+=(--due "$DUE"); fi
          status=0
          python -P -m grader grade "$NAME" "${class[@]}" --out "grades/$NAME" \
            > "$RUNNER_TEMP/summary" || status=$?
          cat "$RUNNER_TEMP/summary"
          head -c 500000 "$RUNNER_TEMP/summary" | sed 's/^/    /' >> "$GITHUB_STEP_SUMMARY"
          if [ -s "grades/$NAME/record.sqlite" ]; then echo recorded=true >> "$GITHUB_OUTPUT"; fi
          exit "$status"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.grade.outputs.recorded }}
        with:
          name: grades-<< name >>
          path: grades/<< name >>
          overwrite: true

  # The only job that may write to the repository. It runs no student's code.
  keep:
    needs: grade
    if: ${{ !cancelled() && needs.grade.outputs.recorded }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
      - uses: actions/download-artifact@v8
        with:
          name: grades-<< name >>
          path: ${{ runner.temp }}/grades
      - name: Keep the record, unless this is a trial on another branch
        env:
          DEFAULT: ${{ github.event.repository.default_branch }}
          RESTORED: ${{ needs.grade.outputs.restored }}
        run: |
          if [ -n "$DEFAULT" ] && [ "$GITHUB_REF" != "refs/heads/$DEFAULT" ]; then exit 0; fi
          # GitHub takes no file over 100 MB. The record holds its own history, so one commit is enough.
          mkdir "$RUNNER_TEMP/parts"
          split -b 50M "$RUNNER_TEMP/grades/record.sqlite" "$RUNNER_TEMP/parts/record.sqlite."
          export GIT_INDEX_FILE=$RUNNER_TEMP/index
          git --work-tree="$RUNNER_TEMP/parts" add --all --force
          commit=$(git -c user.name=numgrader -c user.email=numgrader@invalid commit-tree -m "The record of $NAME" "$(git write-tree)")
          git push --quiet --force-with-lease="$RECORD:$RESTORED" origin "$commit:refs/heads/$RECORD"
