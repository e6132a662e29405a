# yaml-language-server: $schema=../../docs/runbook.schema.json
#
#   surefoot apply examples/runbooks/journal-limit.yaml --hosts inventory.json --check
surefoot: 1
goal: Keep the systemd journal from filling the disk
vars:
  most: 500M
steps:
  - title: Make the drop-in folder
    check: test -d /etc/systemd/journald.conf.d
    actions:
      - run: sudo mkdir -p /etc/systemd/journald.conf.d

  - title: Limit the journal
    check: grep -qxF "SystemMaxUse=$most" /etc/systemd/journald.conf.d/size.conf
    actions:
      - write:
          path: /etc/systemd/journald.conf.d/size.conf
          sudo: true
          content: |
            [Journal]
            SystemMaxUse=${{ most }}

  - title: Restart the journal and trim it
    when: changed
    check: systemctl is-active --quiet systemd-journald
    actions:
      - run: sudo systemctl restart systemd-journald
      - run: sudo journalctl --vacuum-size="$most"
