# Builds the site and deploys it to GitHub Pages. Set Settings > Pages > Source to "GitHub Actions".
# It publishes the runs that are committed under runs/. With none, it runs the demo, which needs no key.
name: Pages

on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: pages
  cancel-in-progress: false

jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install .
      - name: Run the demo, when no run is committed
        if: hashFiles('runs/*/run.json') == ''
        run: |
          playwright install --with-deps chromium
          sudo apt-get install --yes fonts-liberation fonts-dejavu fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji
          vhsite run --run-id demo
      - run: vhsite build --out site
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site

  deploy:
    needs: build
    runs-on: ubuntu-latest
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v5
