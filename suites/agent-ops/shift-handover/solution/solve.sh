#!/bin/bash
set -e
python3 - <<'EOF'
import json
from collections import Counter
from datetime import datetime

firing, hosts, minutes = {}, Counter(), []
for line in open("/app/events.log"):
    when, state, alert, host = line.split()[:4]
    if state == "FIRING":
        firing[alert] = datetime.fromisoformat(when)
        hosts[host.removeprefix("host=")] += 1
    elif state == "RESOLVED":
        minutes.append((datetime.fromisoformat(when) - firing.pop(alert)).seconds // 60)
handover = {"open_alerts": sorted(firing), "noisiest_host": max(hosts, key=hosts.get), "longest_outage_minutes": max(minutes)}
json.dump(handover, open("/app/handover.json", "w"))
EOF
