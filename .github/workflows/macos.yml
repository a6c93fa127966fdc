name: macOS

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: macos-${{ github.ref }}
  cancel-in-progress: true

jobs:
  hardware:
    # Apple silicon, in a virtual machine: Core ML has the CPU and a paravirtual GPU, and no Neural Engine.
    runs-on: macos-15
    timeout-minutes: 45
    env:
      # Here a test of these pools fails rather than skips.
      WHICHOP_TEST_POOLS: macos-arm
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/setup-python@5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0
        with:
          python-version: "3.11"
      - name: Install
        run: |
          python -m venv .venv
          .venv/bin/pip install --editable '.[dev]'
      - name: Check the backends
        run: .venv/bin/whichop doctor --backend onnxruntime --backend onnxruntime-coreml --backend coremltools
      - name: Run the hardware tests
        if: ${{ !cancelled() }}
        run: .venv/bin/pytest -m hardware tests/hardware/test_macos.py
      - name: Show what the sandbox denied
        if: failure()
        run: log show --last 45m --style compact --predicate 'sender == "Sandbox"' | tail -n 300
