# Prepares a running Debian or Ubuntu container to become the sandboxes' template. docs/inventory.md has the steps.
#
#   ansible-playbook -i ADDRESS, -u root fleet.bench.sandbox_template
#
# It changes the whole system, so give it one container that is made for the purpose.
- name: Prepare a sandbox template
  hosts: all
  gather_facts: false
  vars:
    # What fleet and its shipped suites and tasks need. PowerShell is not in these systems' archives.
    needed: [bash, ca-certificates, openssh-server, procps, python3, python3-pip, python3-venv, tar, util-linux]
    usual_keys: [~/.ssh/id_ed25519.pub, ~/.ssh/id_ecdsa.pub, ~/.ssh/id_rsa.pub]
    # The three sandbox_* variables can be set with -e or in the inventory.
    packages: "{{ needed + sandbox_packages | default([]) }}"
    key_file: "{{ sandbox_public_key | default(usual_keys | map('expanduser') | select('file') | first) | default('') }}"
    powershell: "{{ sandbox_powershell_archive | default('') }}"
  tasks:
    - name: Refuse to change several hosts at once
      ansible.builtin.assert:
        that: ansible_play_hosts_all | length == 1
        fail_msg: This playbook is for one container. Choose it with --limit.
        quiet: true

    - name: Refuse anything but a public key
      ansible.builtin.assert:
        that:
          - key_file | length > 0
          - lookup('file', key_file) is match('(ssh|ecdsa|sk)-\S+ AAAA')
        fail_msg: sandbox_public_key must name a public key's file, such as ~/.ssh/id_ed25519.pub.
        quiet: true

    # Modules need Python, which may be among what is missing.
    - name: Install the packages that are missing
      ansible.builtin.raw: >-
        set -e;
        missing=$(for name in {{ packages | map('quote') | join(' ') }};
        do dpkg-query -W -f '${db:Status-Status}\n' "$name" 2>/dev/null | grep -qx installed || echo "$name"; done);
        if [ -n "$missing" ]; then
        apt-get update -qq;
        DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $missing;
        apt-get clean; echo fleet-installed; fi
      register: sandbox_install
      changed_when: "'fleet-installed' in sandbox_install.stdout"

    - name: Make root's SSH folder
      ansible.builtin.file: {path: /root/.ssh, state: directory, mode: "0700"}

    - name: Let the key log in as root
      ansible.builtin.lineinfile:
        path: /root/.ssh/authorized_keys
        line: "{{ lookup('file', key_file) }}"
        create: true
        mode: "0600"

    - name: Install PowerShell
      when: powershell | length > 0
      block:
        - name: Make its folder
          ansible.builtin.file: {path: /opt/powershell, state: directory, mode: "0755"}
        - name: Unpack it
          ansible.builtin.unarchive:
            src: "{{ powershell }}"
            dest: /opt/powershell
            owner: root
            group: root
            mode: a+rX
            creates: /opt/powershell/pwsh
        - name: Let every user run it
          ansible.builtin.file: {path: /opt/powershell/pwsh, mode: "0755"}
        - name: Put it on the PATH
          ansible.builtin.file: {src: /opt/powershell/pwsh, dest: /usr/local/bin/pwsh, state: link}

    # Code under test runs as nobody.
    - name: Check that the interpreters work for the user nobody
      ansible.builtin.command:
        argv: "{{ ['runuser', '-u', 'nobody', '--', 'env', 'HOME=/tmp/fleet-check'] + item }}"
        chdir: /
      environment: {POWERSHELL_TELEMETRY_OPTOUT: "1", DOTNET_SYSTEM_GLOBALIZATION_INVARIANT: "1"}
      loop: "{{ [['python3', '-c', 'import sys; assert sys.version_info >= (3, 8)'], ['bash', '-c', 'true']]
        + ([['pwsh', '-NoProfile', '-Command', 'exit 0']] if powershell else []) }}"
      changed_when: false

    - name: Remove what that check wrote
      ansible.builtin.file: {path: /tmp/fleet-check, state: absent}
      changed_when: false

    # Clones with one machine ID can be given one address by DHCP. systemd writes a new ID into an empty file.
    - name: Empty the machine ID
      ansible.builtin.copy: {content: "", dest: /etc/machine-id, mode: "0444"}

    - name: Remove D-Bus's copy, from which systemd would restore it
      ansible.builtin.file: {path: /var/lib/dbus/machine-id, state: absent}
