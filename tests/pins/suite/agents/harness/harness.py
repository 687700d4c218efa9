import json
import os
from urllib.request import Request, urlopen

body = {"model": os.environ["MODEL"], "messages": [{"role": "user", "content": os.environ["INSTRUCTION"]}]}
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
urlopen(Request(url, json.dumps(body).encode(), {"Content-Type": "application/json"})).read()
