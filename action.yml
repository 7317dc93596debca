name: jan-conformance
description: Check a Jan Agent binary against its wire protocol, and publish the report.

inputs:
  binary:
    description: The jan binary to test. By default $JAN_BIN, then jan on PATH.
  release:
    description: Download and test a release instead, either latest or a manifest's URL or file.
  reference:
    description: Set to true to test the suite's reference runtime, which is not Jan.
    default: "false"
  label:
    description: A name for this build in reports.
  tools:
    description: A file that declares your own host tools.
  cases:
    description: Folders of your own cases, one a line.
  env:
    description: Variables to pass to the binary, one a line, as NAME or NAME=VALUE.
  profile:
    description: quick, default or deep.
  seed:
    description: The seed for generated input.
  gate:
    description: The lowest level that fails the job, out of documented, tested and observed.
  baseline:
    description: A TOML file of known failures.
  strict-baseline:
    description: Set to true to fail on a stale baseline entry.
    default: "false"
  only:
    description: Ids, globs or @FILE, separated by spaces or new lines.
  shard:
    description: This job's share of the cases, as I/N.
  timeout:
    description: Seconds to wait for the binary at any one step.
  python-version:
    description: The Python to set up for the suite alone. Empty uses the job's own python3.
    default: "3.12"
  artifact-name:
    description: The name of the uploaded report, which must differ between jobs. Empty uploads nothing.
    default: jan-conformance-report

outputs:
  verdict:
    description: conformant, not-conformant or incomplete; empty if there is no report.
    value: ${{ steps.publish.outputs.verdict }}
  exit-status:
    description: 0 if the gate passed, 1 if it failed, 2 for no verdict.
    value: ${{ steps.run.outputs.exit-status }}
  report:
    description: The folder that holds the report.
    value: ${{ steps.run.outputs.report }}
  command:
    description: The installed jan-conformance, for later steps such as compare.
    value: ${{ steps.venv.outputs.bin }}/jan-conformance

# Inputs reach the shell only through `env`: an expression inside `run` would be executed as code.
runs:
  using: composite
  steps:
    - id: python
      if: inputs.python-version != ''
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: venv
      name: Make an environment for the suite
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
      run: |
        venv=$(mktemp -d "$RUNNER_TEMP/jan-conformance-venv.XXXXXX")
        lib=${PYTHON:+${PYTHON%/*/*}/lib}
        if ! LD_LIBRARY_PATH=${lib:-$LD_LIBRARY_PATH} "${PYTHON:-python3}" -m venv --without-pip "$venv"; then
          echo "::error title=jan-conformance::Python does not run here. An empty python-version uses the job's python3."
          exit 2
        fi
        # A container has this Python at another path than it was built for, where it cannot find its own library.
        # The suite starts Python with an empty environment too, so the path goes into a script in its place.
        if [ -n "$lib" ] && [ "$RUNNER_OS" = Linux ]; then
          rm "$venv/bin/python"
          cat > "$venv/bin/python" <<END
        #!$BASH
        export LD_LIBRARY_PATH=$(printf %q "$lib")\${LD_LIBRARY_PATH:+:\$LD_LIBRARY_PATH}
        exec -a "\$0" $(printf %q "$PYTHON") "\$@"
        END
          chmod +x "$venv/bin/python"
        fi
        echo "bin=$venv/bin" >> "$GITHUB_OUTPUT"

    - id: install
      name: Install the suite
      shell: bash
      env:
        BIN: ${{ steps.venv.outputs.bin }}
      run: |
        "$BIN/python" -I -m ensurepip > /dev/null
        "$BIN/python" -I -m pip install --quiet --constraint "$GITHUB_ACTION_PATH/constraints.txt" "$GITHUB_ACTION_PATH"

    # The prefix keeps these names from hiding a variable of the job's that the input `env` names.
    - id: run
      name: Run the suite
      shell: bash
      env:
        INPUT_BIN: ${{ steps.venv.outputs.bin }}
        INPUT_BINARY: ${{ inputs.binary }}
        INPUT_RELEASE: ${{ inputs.release }}
        INPUT_REFERENCE: ${{ inputs.reference }}
        INPUT_LABEL: ${{ inputs.label }}
        INPUT_TOOLS: ${{ inputs.tools }}
        INPUT_CASES: ${{ inputs.cases }}
        INPUT_ENV: ${{ inputs.env }}
        INPUT_PROFILE: ${{ inputs.profile }}
        INPUT_SEED: ${{ inputs.seed }}
        INPUT_GATE: ${{ inputs.gate }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_STRICT_BASELINE: ${{ inputs.strict-baseline }}
        INPUT_ONLY: ${{ inputs.only }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_TIMEOUT: ${{ inputs.timeout }}
      run: |
        set -f  # a glob in `only` is for the suite, not for the shell
        report=$(mktemp -d "$RUNNER_TEMP/jan-conformance-report.XXXXXX")
        args=("--out=$report")
        option() { if [ -n "$2" ]; then args+=("--$1=$2"); fi; }
        each_line() { while read -r line; do option "$1" "$line"; done <<< "${2//$'\r'/}"; }
        switch() {
          case "$2" in
            true | True | TRUE) args+=("--$1") ;;
            false | False | FALSE | "") ;;
            *) echo "::error::The input $1 must be true or false"; exit 2 ;;
          esac
        }
        option binary "$INPUT_BINARY"
        option release "$INPUT_RELEASE"
        switch reference "$INPUT_REFERENCE"
        option label "$INPUT_LABEL"
        option tools "$INPUT_TOOLS"
        each_line cases "$INPUT_CASES"
        each_line env "$INPUT_ENV"
        option profile "$INPUT_PROFILE"
        option seed "$INPUT_SEED"
        option gate "$INPUT_GATE"
        option baseline "$INPUT_BASELINE"
        switch strict-baseline "$INPUT_STRICT_BASELINE"
        for pattern in $INPUT_ONLY; do option only "$pattern"; done
        option shard "$INPUT_SHARD"
        option timeout "$INPUT_TIMEOUT"
        status=0
        "$INPUT_BIN/jan-conformance" run "${args[@]}" || status=$?
        printf 'report=%s\nexit-status=%s\n' "$report" "$status" >> "$GITHUB_OUTPUT"

    - id: publish
      name: Write the job summary and annotations
      shell: bash
      env:
        BIN: ${{ steps.venv.outputs.bin }}
        REPORT: ${{ steps.run.outputs.report }}
      run: |
        if [ ! -f "$REPORT/summary.md" ]; then
          echo "::error title=jan-conformance::No verdict. The log of the run gives the cause."
          echo "## jan-conformance gave no verdict" >> "$GITHUB_STEP_SUMMARY"
          exit 0
        fi
        cat "$REPORT/summary.md" >> "$GITHUB_STEP_SUMMARY"
        cat "$REPORT/annotations.txt"
        "$BIN/python" -I -c 'import json, sys; print("verdict=" + json.load(sys.stdin)["verdict"])' \
          < "$REPORT/report.json" >> "$GITHUB_OUTPUT"

    - name: Upload the report
      if: inputs.artifact-name != '' && steps.publish.outputs.verdict != ''
      uses: actions/upload-artifact@v6
      with:
        name: ${{ inputs.artifact-name }}
        path: ${{ steps.run.outputs.report }}

    - id: gate
      name: Apply the gate
      shell: bash
      env:
        STATUS: ${{ steps.run.outputs.exit-status }}
      run: exit "$STATUS"
