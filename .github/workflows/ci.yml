name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: |
            pyproject.toml
            requirements*.txt
      # hub.py pins the models' revisions, and the tests name a few more.
      - name: Cache the models and the pages' scripts
        uses: actions/cache@v6
        with:
          path: |
            ~/.cache/huggingface/hub
            ~/.npm
          key: downloads-${{ hashFiles('tfcourse/checkpoints/hub.py', 'tests/checkpoints/*.py', 'package-lock.json') }}
          restore-keys: downloads-
      - run: .ci/run
      - run: make book
      - uses: actions/upload-pages-artifact@v5
        with:
          path: _build/html
      - uses: actions/upload-artifact@v7
        with:
          name: notebooks
          path: _build/html/_sources/chapters

  quick:
    strategy:
      fail-fast: false
      matrix:
        os: [macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
          cache: pip
          cache-dependency-path: |
            pyproject.toml
            requirements*.txt
      - run: python scripts/install.py -r requirements-dev.txt
      - run: python -m pytest -m "not slow"

  publish:
    if: github.ref == 'refs/heads/main' && github.event_name != 'pull_request'
    needs: [test, quick]
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      contents: write
      id-token: write
      pages: write
    environment:
      name: github-pages
      url: ${{ steps.pages.outputs.page_url }}
    steps:
      - id: pages
        uses: actions/deploy-pages@v5
      - uses: actions/download-artifact@v8
        with:
          name: notebooks
          path: chapters
      # Colab opens notebooks only from a branch, and these copies know the repository's address.
      - name: Publish the notebooks for Colab
        env:
          TOKEN: ${{ github.token }}
        run: |
          git init --quiet --initial-branch colab
          git add chapters
          git -c user.name="github-actions[bot]" -c user.email="github-actions[bot]@users.noreply.github.com" \
            commit --quiet --message "Publish the notebooks of $GITHUB_SHA"
          git push --force "https://x-access-token:$TOKEN@github.com/$GITHUB_REPOSITORY" colab
