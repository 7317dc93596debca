name: Jan nightly
on:
  schedule:
    - cron: "17 15 * * 2,4"  # Jan's builds start on Tuesday and Thursday at 10:00 UTC
  workflow_dispatch:
permissions:
  contents: read
jobs:
  nightly:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
      - uses: actions/cache/restore@v5
        with:
          path: last-nightly.json
          key: jan-nightly-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: jan-nightly-
      - id: suite
        uses: ./
        with:
          release: latest
      - id: compare
        name: Compare with the last nightly
        if: ${{ !cancelled() && contains(fromJSON('["0", "1"]'), steps.suite.outputs.exit-status) }}
        env:
          SUITE: ${{ steps.suite.outputs.command }}
          REPORT: ${{ steps.suite.outputs.report }}
        run: |
          status=0
          if [ -f last-nightly.json ]; then
            "$SUITE" compare last-nightly.json "$REPORT" --fail-on-breaking --format markdown \
              >> "$GITHUB_STEP_SUMMARY" || status=$?
          else
            echo "::warning::There is no report of an earlier nightly to compare with."
          fi
          cp "$REPORT/report.json" last-nightly.json
          exit "$status"
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() && steps.compare.outcome != 'skipped' }}
        with:
          path: last-nightly.json
          key: jan-nightly-${{ github.run_id }}-${{ github.run_attempt }}
