"""A throw-away certificate authority, with a certificate for a server on loopback and one for a client."""

import subprocess
from pathlib import Path

from tests.services.process import require

NEW_KEY = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-days", "2"]


class Certificates:
    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.ca, ca_key = self._make("ca", "-addext", "keyUsage=critical,keyCertSign")
        leaf = ["-CA", self.ca, "-CAkey", ca_key, "-addext", "basicConstraints=CA:FALSE"]
        self.server, self.server_key = self._make("server", *leaf, "-addext", "subjectAltName=IP:127.0.0.1")
        self.client, self.client_key = self._make("client", *leaf)

    def encrypted_client_key(self, password):
        path = self.folder / "client-encrypted.key"
        _openssl("pkcs8", "-topk8", "-in", self.client_key, "-out", path, "-passout", f"pass:{password}")
        return path

    def _make(self, name, *options):
        certificate, key = self.folder / f"{name}.pem", self.folder / f"{name}.key"
        _openssl(
            "req", "-x509", *NEW_KEY, "-subj", f"/CN={name}", "-out", certificate, "-keyout", key, *options
        )
        return certificate, key


def _openssl(*arguments):
    subprocess.run([require("openssl"), *arguments], check=True, capture_output=True)
