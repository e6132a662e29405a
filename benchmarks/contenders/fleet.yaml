surefoot: 1
goal: Release version 2
vars: {folder: /srv}
hold: 0
steps:
  - title: Create the release folder
    check: test -d "$folder/$surefoot_host/releases/v2"
    actions:
      - run: mkdir -p "$folder/$surefoot_host/releases/v2"
  - title: Write its settings
    # A step that is skipped on its check alone would not compare the whole file, as the peers do.
    when: always
    check: grep -qx workers=4 "$folder/$surefoot_host/releases/v2/app.conf"
    actions:
      - write: {path: "${{ folder }}/${{ surefoot_host }}/releases/v2/app.conf", content: "workers=4\nlog=info\n"}
  - title: Move to port 8080
    check: grep -qx port=8080 "$folder/$surefoot_host/site.conf"
    actions:
      - edit: {path: "${{ folder }}/${{ surefoot_host }}/site.conf", old_text: "port=80\n", new_text: "port=8080\n"}
  - title: Switch to the release
    check: test "$(readlink "$folder/$surefoot_host/current")" = releases/v2
    actions:
      - run: ln -sfn releases/v2 "$folder/$surefoot_host/current"
  - title: Reload the app
    when: changed
    check: grep -qx port=8080 "$folder/$surefoot_host/running"
    actions:
      - run: cd "$folder/$surefoot_host" && ./reload
