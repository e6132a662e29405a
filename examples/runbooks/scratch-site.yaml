# yaml-language-server: $schema=../../docs/runbook.schema.json
#
# Needs no model and no root, and stays inside the working folder:
#   surefoot apply examples/runbooks/scratch-site.yaml --host local --cwd "$(mktemp -d)"
surefoot: 1
goal: Publish a release of a small site
vars:
  release: v1
  port: 8080
steps:
  - title: Make the release folder
    check: test -d "releases/$release"
    actions:
      - run: mkdir -p "releases/$release"

  - title: Write the page and the settings
    actions:
      - write:
          path: releases/${{ release }}/index.html
          content: |
            <h1>Release ${{ release }}</h1>
      - write:
          path: site.conf
          content: |
            root = current
            port = ${{ port }}

  - title: Switch to the release
    check: test "$(readlink current)" = "releases/$release"
    actions:
      - run: ln -sfn "releases/$release" current

  - title: Reload the site
    when: changed
    check: test -s current/index.html
    actions:
      - run: echo "$(date) reloaded $release on port $port" >> reloads.log
