name: Benchmarks
on:
  pull_request:
permissions:
  contents: read
jobs:
  asv:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install asv && asv machine --yes
      # Shared runners are too noisy to fail on times. The Tests workflow fails on the counters.
      - name: Compare with the base branch
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
        run: |
          git branch --force main origin/main
          asv continuous --factor 1.2 "$BASE" HEAD || true
          asv compare --factor 1.2 --split "$BASE" HEAD | tee -a "$GITHUB_STEP_SUMMARY"
