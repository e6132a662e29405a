surefoot: 1
goal: Release version 2
steps:
  - title: Create the release folder
    check: test -d releases/v2
    actions:
      - run: mkdir -p releases/v2
  - title: Write its settings
    # A step that is skipped on its check alone would not compare the whole file, as the peers do.
    when: always
    check: grep -qx workers=4 releases/v2/app.conf
    actions:
      - write: {path: releases/v2/app.conf, content: "workers=4\nlog=info\n"}
  - title: Move to port 8080
    check: grep -qx port=8080 site.conf
    actions:
      - edit: {path: site.conf, old_text: "port=80\n", new_text: "port=8080\n"}
  - title: Switch to the release
    check: test "$(readlink current)" = releases/v2
    actions:
      - run: ln -sfn releases/v2 current
  - title: Reload the app
    when: changed
    check: grep -qx port=8080 running
    actions:
      - run: ./reload
