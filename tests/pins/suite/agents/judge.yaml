{base_url: "http://127.0.0.1:1/v1", model: judge, retries: 0}
