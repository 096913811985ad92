name: CI
on:
  push:
    branches: [main]
  pull_request:
permissions:
  contents: read
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    # Debian, for its Chromium. The tests of several machines need to make namespaces.
    container:
      image: python:3.11-bookworm
      options: --privileged --init --shm-size=2g
    steps:
      - uses: actions/checkout@v4
      - run: .ci/run
