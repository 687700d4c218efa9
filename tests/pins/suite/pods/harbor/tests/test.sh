#!/bin/bash
[ -e /app/done ] && echo 1 > /logs/verifier/reward.txt
