# Builds the sdist and the wheels, and tests each wheel on its own system.
# A tag such as v1.2.3 also publishes them. docs/contributing.md has the set-up that this needs.
name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  sdist:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install build && python -m build --sdist
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: test -f "dist/pydecode_video-${GITHUB_REF_NAME#v}.tar.gz"
      - name: Install it, and read a video
        run: |
          scripts/apt-install pkg-config libavformat-dev libavcodec-dev libswscale-dev libswresample-dev
          pip install dist/*.tar.gz
          pydecode verify tests/fixtures/indexed.mp4
      - uses: actions/upload-artifact@v6
        with:
          name: dist-sdist
          path: dist/*.tar.gz

  on-debian:
    name: ${{ matrix.artifact }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { artifact: dist-linux-x86_64, runner: ubuntu-24.04, goal: wheel, path: dist }
          - { artifact: dist-linux-aarch64, runner: ubuntu-24.04-arm, goal: wheel, path: dist }
          - { artifact: dist-windows, runner: ubuntu-24.04, goal: wheel PLATFORM=windows, path: dist }
          - { artifact: kit, runner: ubuntu-24.04, goal: wheel-kit, path: build/wheel-kit }
    runs-on: ${{ matrix.runner }}
    container:
      image: debian:12
      # Wine runs in a network namespace of its own.
      options: --cap-add SYS_ADMIN --cap-add NET_ADMIN
    steps:
      - run: apt-get update && apt-get install -y ca-certificates git make python3
      - uses: actions/checkout@v5
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          generate-run-shell: false
      - run: make ${{ matrix.goal }}
      - uses: actions/upload-artifact@v6
        with:
          name: ${{ matrix.artifact }}
          path: ${{ matrix.path }}
      - if: matrix.artifact == 'dist-linux-x86_64'
        uses: actions/upload-artifact@v6
        with:
          name: sources
          path: build/wheel/sources

  on-macos:
    name: dist-macos
    runs-on: macos-15
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: brew install pkgconf xz
      - run: make wheel
      - uses: actions/upload-artifact@v6
        with:
          name: dist-macos
          path: dist

  test:
    needs: [on-debian, on-macos]
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.14"]
        system:
          - { wheel: linux-x86_64, runner: ubuntu-24.04 }
          - { wheel: linux-aarch64, runner: ubuntu-24.04-arm }
          - { wheel: windows, runner: windows-2025 }
          - { wheel: macos, runner: macos-15 }
    runs-on: ${{ matrix.system.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/download-artifact@v7
        with:
          name: dist-${{ matrix.system.wheel }}
          path: dist
      - uses: actions/download-artifact@v7
        with:
          name: kit
          path: kit
      - run: python -m tests.wheels dist/*.whl kit

  publish:
    if: github.event_name == 'push' && github.ref_type == 'tag'
    needs: [sdist, test]
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: dist-*
          merge-multiple: true
          path: dist
      - uses: actions/download-artifact@v7
        with:
          name: sources
          path: sources
      # First, since the LGPL asks that the source be there whenever the wheels are.
      - name: Make the release page, with FFmpeg's source
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --notes "See CHANGELOG.md." dist/* sources/*
      - uses: pypa/gh-action-pypi-publish@release/v1
