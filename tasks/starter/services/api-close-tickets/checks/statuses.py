import json
import os
from urllib.request import urlopen

tickets = (json.load(urlopen(f"{os.environ['TICKETS_URL']}/tickets/{number}")) for number in range(1, 9))
print(*(f"{ticket['id']}:{ticket['status']}" for ticket in tickets))
