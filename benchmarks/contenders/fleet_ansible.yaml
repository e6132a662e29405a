# The fleet job for Ansible. A step is checked only where it changed something.
- hosts: all
  gather_facts: false
  vars:
    root: "{{ folder }}/{{ inventory_hostname }}"
  # `raw` starts no Python on the host, which makes it the quickest way to run a command.
  tasks:
    - file: {path: "{{ root }}/releases/v2", state: directory}
      register: made
    - raw: test -d {{ root }}/releases/v2
      when: made is changed

    - copy: {dest: "{{ root }}/releases/v2/app.conf", content: "workers=4\nlog=info\n"}
      register: settings
    - raw: grep -qx workers=4 {{ root }}/releases/v2/app.conf
      when: settings is changed

    - lineinfile: {path: "{{ root }}/site.conf", regexp: "^port=", line: port=8080}
      register: moved
    - raw: grep -qx port=8080 {{ root }}/site.conf
      when: moved is changed

    - file: {path: "{{ root }}/current", src: releases/v2, state: link}
      register: link
    - raw: test "$(readlink {{ root }}/current)" = releases/v2
      when: link is changed

    - raw: cd {{ root }} && ./reload && grep -qx port=8080 running
      when: made is changed or settings is changed or moved is changed or link is changed
