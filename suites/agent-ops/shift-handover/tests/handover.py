import rewardkit as rk

rk.json_key_equals("handover.json", "open_alerts", ["A-101", "A-102"], weight=2)
rk.json_key_equals("handover.json", "noisiest_host", "db1")
rk.json_key_equals("handover.json", "longest_outage_minutes", 87)
