{base_url: "http://127.0.0.1:1/v1", model: user, retries: 0}
