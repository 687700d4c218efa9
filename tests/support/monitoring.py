"""A real Prometheus and a real OpenTelemetry collector, on the test bed's network."""

import json
import subprocess
from contextlib import contextmanager, suppress
from urllib.parse import urlencode
from urllib.request import urlopen

from support.drills import free_port, wait_until
from support.release import CACHE, HOST


@contextmanager
def _running(command, log):
    with log.open("w") as output, subprocess.Popen(map(str, command), stdout=output, stderr=output) as process:
        try:
            yield
        finally:
            process.kill()


@contextmanager
def prometheus(folder, namespace):
    """Finds drivers by the release's Service. Yields a function from a query to its finite values."""
    name = f"trialyard-metrics.{namespace}.svc.cluster.local"
    found = {"names": [name], "type": "A", "port": 9464, "refresh_interval": "1s"}
    job = {"job_name": "trialyard", "dns_sd_configs": [found]}
    (folder / "prometheus.yaml").write_text(json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"

    def query(expression):
        with urlopen(f"http://{address}/api/v1/query?{urlencode({'query': expression})}") as response:
            result = json.load(response)["data"]["result"]
        return {tuple(row["metric"].values()): float(row["value"][1]) for row in result if row["value"][1] != "NaN"}

    def is_ready():
        with suppress(OSError):
            return query("1 + vector(0)")

    options = [f"--config.file={folder}/prometheus.yaml", f"--storage.tsdb.path={folder}/series"]
    with _running(["prometheus", *options, f"--web.listen-address={address}"], folder / "prometheus.log"):
        wait_until(is_ready)
        yield query


@contextmanager
def collector(folder):
    """Yields its OTLP/HTTP address, and the log in which it lists each span that it took in."""
    address, log = f"{HOST}:{free_port(HOST)}", folder / "collector.log"
    ports = ["--otlp-http-endpoint", address, "--otlp-grpc-endpoint", f"127.0.0.1:{free_port()}"]
    told = ["--exporter", "blackhole", "--debug-log", "traces", "--debug-log-verbosity", "detailed"]
    with _running([CACHE / "rotel/rotel-agent", "start", *ports, *told], log):
        yield f"http://{address}", log
