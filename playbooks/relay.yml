# One task for each host. Its plug-in runs what the controller tells it to, for as long as the controller wants.
- name: Relay between fleet and its hosts
  hosts: fleet_targets
  gather_facts: false
  strategy: linear
  tasks:
    - name: Relay
      fleet.bench.relay:
