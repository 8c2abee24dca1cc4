# Tests and packages on Linux, Windows and macOS. A tag such as v0.1.0 also drafts a release with the installers.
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

env:
  CARGO_INCREMENTAL: "0"
  RUSTUP_TOOLCHAIN: "1.95.0"
  # Exported crates name it as the address of the software.
  SCIENTIFIC_AGENT_HOMEPAGE: ${{ github.server_url }}/${{ github.repository }}

jobs:
  build:
    name: ${{ matrix.task }} on ${{ matrix.runner }}
    runs-on: ${{ matrix.runner }}
    container: ${{ matrix.container }}
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        include:
          - { runner: ubuntu-24.04, task: test }
          - { runner: windows-2025, task: systems native }
          - { runner: macos-26, task: systems native }
          # The window needs the glibc that it was built with, or a newer one, so it is built in Debian 12.
          - { runner: ubuntu-24.04, task: package, container: "rust:1.95.0-bookworm" }
          - { runner: windows-2025, task: package }
          - { runner: macos-26, task: package }
          - { runner: macos-26-intel, task: package }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      # It has builds for the runners' own systems alone. In the container, the task installs Debian's Python.
      - uses: actions/setup-python@v6
        if: ${{ !matrix.container }}
        with:
          python-version: "3.13"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Let bubblewrap create namespaces
        if: matrix.task == 'test'
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - name: Take the signing certificate, where the repository has one
        if: runner.os == 'macOS' && matrix.task == 'package'
        env:
          APPLE_CERTIFICATE: ${{ secrets.APPLE_CERTIFICATE }}
          APPLE_CERTIFICATE_PASSWORD: ${{ secrets.APPLE_CERTIFICATE_PASSWORD }}
          APPLE_SIGNING_IDENTITY: ${{ secrets.APPLE_SIGNING_IDENTITY }}
          APPLE_ID: ${{ secrets.APPLE_ID }}
          APPLE_PASSWORD: ${{ secrets.APPLE_PASSWORD }}
          APPLE_TEAM_ID: ${{ secrets.APPLE_TEAM_ID }}
        # The bundler takes an empty variable for a certificate, so only those with a value are passed on.
        run: |
          for name in "${!APPLE_@}"; do
            if [ -n "${!name}" ]; then printf '%s<<END\n%s\nEND\n' "$name" "${!name}" >> "$GITHUB_ENV"; fi
          done
      - run: cargo xtask ${{ matrix.task }}
      - uses: actions/upload-artifact@v6
        if: matrix.task == 'package'
        with:
          name: ${{ matrix.runner }}
          path: target/packages/
          if-no-files-found: error

  draft:
    if: github.ref_type == 'tag'
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      # GitHub puts dots in the place of spaces, and the sums must name the files as they are downloaded.
      - run: |
          for file in *" "*; do mv "$file" "${file// /-}"; done
          sums=$(sha256sum -- *)
          echo "$sums" > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --draft --verify-tag ./*
        env:
          GH_TOKEN: ${{ github.token }}
