"""A mutating webhook for one namespace. It stands in for a service mesh, and for OpenShift's rule on user ids."""

import base64
import json
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.api_server import USER_REFUSED
from support.drills import kubectl
from support.release import HOST

GIVEN_USER = 1000680000


def _review(pod, init_command):
    (sandbox,) = pod["spec"]["containers"]
    if "runAsUser" in sandbox["securityContext"]:
        return {"allowed": False, "status": {"code": 403, "message": USER_REFUSED}}
    like = {"image": sandbox["image"], "imagePullPolicy": "Never", "securityContext": sandbox["securityContext"]}
    init = like | {"name": "istio-init", "command": ["sh", "-c", init_command]}
    sidecar = like | {"name": "service-mesh", "command": ["sleep", "600"], "restartPolicy": "Always"}
    proxy = like | {"name": "istio-proxy", "command": ["sleep", "600"]}
    patch = [
        {"op": "add", "path": "/spec/initContainers", "value": [init, sidecar]},
        {"op": "add", "path": "/spec/containers/0", "value": proxy},
        {"op": "add", "path": "/spec/securityContext/runAsUser", "value": GIVEN_USER},
    ]
    return {"allowed": True, "patchType": "JSONPatch", "patch": base64.b64encode(json.dumps(patch).encode()).decode()}


@contextmanager
def injecting(namespace, folder):
    """Yields a list. Each of its commands is what one pod's injected init container runs; the others' succeed."""
    init_commands = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            response = _review(request["object"], init_commands[0] if init_commands else "true")
            if response["allowed"]:
                del init_commands[:1]
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(review | {"response": response | {"uid": request["uid"]}}).encode())

        def log_message(self, *_):
            pass

    key, certificate = folder / "webhook.key", folder / "webhook.crt"
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 1"
    files = ["-addext", f"subjectAltName=IP:{HOST}", "-keyout", key, "-out", certificate]
    subprocess.run([*make.split(), *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    with ThreadingHTTPServer((HOST, 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        trusted = base64.b64encode(certificate.read_bytes()).decode()
        hook = {
            "name": "mesh.trialyard.test",
            "clientConfig": {"url": f"https://{HOST}:{server.server_port}/", "caBundle": trusted},
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["pods"]}],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
        }
        kind = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration"}
        kubectl("create", "-f", "-", text=json.dumps(kind | {"metadata": {"name": namespace}, "webhooks": [hook]}))
        try:
            yield init_commands
        finally:
            kubectl("delete", "mutatingwebhookconfiguration", namespace)
            server.shutdown()
