name: Test
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  test:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}, ${{ matrix.dependencies }} dependencies
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest]
        python: ["3.11", "3.15"]
        dependencies: [newest]
        include:
          - {os: ubuntu-latest, python: "3.11", dependencies: lowest}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - name: Install actionlint, which some tests need
        if: runner.os == 'Linux'
        run: |
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
          echo "$(go env GOPATH)/bin" >> "$GITHUB_PATH"
      - name: Hold each dependency to its lower bound
        if: matrix.dependencies == 'lowest'
        run: |
          pipx run uv pip compile pyproject.toml --resolution lowest-direct --no-deps -o "$RUNNER_TEMP/lowest.txt"
          echo "TOX_OVERRIDE=testenv.set_env+=PIP_CONSTRAINT=$RUNNER_TEMP/lowest.txt" >> "$GITHUB_ENV"
      - run: python3 -m venv .venv && .venv/bin/pip install -q tox && .venv/bin/tox
