import configparser
import json
from urllib.request import urlopen

config = configparser.ConfigParser()
config.read("/etc/stockd/stockd.ini")
assert config["server"]["port"] == "8710"
with open(config["data"]["file"]) as stored, urlopen("http://127.0.0.1:8710/", timeout=10) as served:
    assert json.load(stored) == json.load(served) == {"bolts": 412, "washers": 1290}
