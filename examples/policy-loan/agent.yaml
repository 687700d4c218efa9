name: adviser
function: adviser.py:advise
include: routing.txt
facts: {nature: scripted}
