# Copy this to inventory/hosts.yml, or let `fleet init` write one from your cluster.
# It is an ordinary Ansible inventory. docs/inventory.md lists the agents' variables, and docs/cluster.md the sandboxes'.
all:
  vars:
    ansible_user: root
    fleet_endpoint: http://litellm.example:4000  # As the agents reach it. Its key is FLEET_API_KEY.

# An agent is a host plus a profile. fleet never starts, stops or changes one.
agents:
  hosts:
    planner:
      vmid: 200  # Proxmox supplies the address.
      fleet_model: qwen3-8b
      fleet_system_prompt: Answer briefly.
    coder:
      vmid: 201
      ansible_host: coder.example  # With an address of its own, a host needs no Proxmox.
      fleet_model: qwen3-coder
      fleet_params: {temperature: 0.2}
    minimal:
      vmid: 202
      fleet_transport: pct  # No sshd here: SSH to the node, then pct exec.
      fleet_model: qwen3-8b
    cli:
      vmid: 203
      fleet_command: [my-agent, --print]  # The prompt on standard input, the answer on standard output.
      fleet_version_command: [my-agent, --version]
      fleet_live: true  # Run it in its own container. Without this it runs in a sandbox, installed by fleet_setup.

# Untrusted code runs in these, and fleet wipes them again and again. It makes those that are missing.
sandboxes:
  vars:
    fleet_template: 9000  # A container template that has Python 3, sshd and your public key.
    fleet_snapshot: fleet-clean
    fleet_pool: fleet
  hosts:
    sandbox-a: {vmid: 205}
    sandbox-b: {vmid: 206}
