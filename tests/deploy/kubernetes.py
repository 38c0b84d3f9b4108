"""As much of Kubernetes's API as Helm's `lookup` needs to find a release's ConfigMap."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_KINDS = {
    "v1": ["ConfigMap", "Service"],
    "apps/v1": ["StatefulSet"],
    "policy/v1": ["PodDisruptionBudget"],
    "monitoring.coreos.com/v1": ["ServiceMonitor", "PrometheusRule"],
}


class Kubernetes(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        groups = [
            {"name": name.removesuffix("/v1"), "versions": [{"groupVersion": name, "version": "v1"}]}
            for name in _KINDS
            if "/" in name
        ]
        self.answers = {
            "/version": {"major": "1", "minor": "33", "gitVersion": "v1.33.0"},
            "/api": {"versions": ["v1"]},
            "/apis": {"groups": groups},
        }
        for name, kinds in _KINDS.items():
            resources = [{"name": f"{kind.lower()}s", "kind": kind, "namespaced": True} for kind in kinds]
            path = f"/apis/{name}" if "/" in name else "/api/v1"
            self.answers[path] = {"groupVersion": name, "resources": resources}

    def kubeconfig(self):
        return {
            "clusters": [{"name": "it", "cluster": {"server": f"http://127.0.0.1:{self.server_port}"}}],
            "contexts": [{"name": "it", "context": {"cluster": "it"}}],
            "current-context": "it",
        }

    def install(self, objects):
        """With the annotations by which Helm knows its own."""
        config = objects["ConfigMap", "gapwatch"]
        about = config["metadata"]
        about.setdefault("annotations", {}).update(
            {"meta.helm.sh/release-name": "risk", "meta.helm.sh/release-namespace": about["namespace"]}
        )
        self.answers[f"/api/v1/namespaces/{about['namespace']}/configmaps/{about['name']}"] = config

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answer = self.server.answers.get(self.path.partition("?")[0])
        self.send_response(200 if answer else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(answer or {}).encode())

    def log_message(self, *_):
        pass
