surefoot: 1
goal: Move the port
steps:
  - title: Set the port
    when: needed
    check: grep -qx port=81 app.conf
    actions:
      - edit:
          path: app.conf
          old_text: "port=80\n"
          new_text: "port=81\n"
  - title: 写入说明
    when: changed
    actions:
      - write:
          path: note
          content: "moved\n"
          expect: absent
  - title: Make a
    when: needed
    check: test -e a
    actions:
      - run: touch a
