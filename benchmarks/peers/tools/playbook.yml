# The job as one would write it by hand. `tuned` drops the facts; the command line does the rest of the tuning.
- hosts: agents
  gather_facts: "{{ not tuned }}"
  vars: {work: /var/tmp/rival}
  tasks:
    - ansible.builtin.file: {path: "{{ work }}", state: directory}
    - ansible.builtin.copy: {src: bare_client.py, dest: "{{ work }}/"}
    - ansible.builtin.copy: {src: "{{ suite }}", dest: "{{ work }}/suite.json"}
    - ansible.builtin.command: python3 {{ work }}/bare_client.py {{ work }}/suite.json {{ url }} 1 {{ work }}/out.json
    - ansible.builtin.fetch: {src: "{{ work }}/out.json", dest: "{{ out }}"}
    - ansible.builtin.file: {path: "{{ work }}", state: absent}
