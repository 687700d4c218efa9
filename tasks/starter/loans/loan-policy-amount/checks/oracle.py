"""The invented policy, written apart from the tool so that each checks the other."""

import sys

price, income, region, first_home = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3], sys.argv[4] == "true"
secured = price * (8 if first_home else 7) // 10 - {"seoul": 54, "metro": 48, "other": 25}[region] * 10**6
print(min(secured, (320 if first_home else 250) * 10**6, income * 5))
