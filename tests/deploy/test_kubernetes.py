"""The manifests against a real API server. No node runs them, but the broker's command is run."""

import json
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest
import yaml

from halocline_services.credentials.folder import secure
from tests.rig import MOSQUITTO, free_port, wait_until

MANIFESTS = Path(__file__).parents[2] / "deploy" / "kubernetes"


@pytest.fixture
def kubectl(embedded_rig, tmp_path):
    if not all(map(shutil.which, ("etcd", "kube-apiserver", "kubectl"))):
        pytest.skip("etcd, kube-apiserver and kubectl are not on the PATH")
    secure(tmp_path / "secrets", ["localhost"], ["bow"], None)
    pem, tokens = tmp_path / "secrets/mosquitto/server.pem", tmp_path / "tokens.csv"
    tokens.write_text("test-token,admin,1,system:masters\n")
    store, peer, port = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}", free_port()
    embedded_rig.start(
        "etcd",
        f"etcd --data-dir={tmp_path}/etcd --listen-client-urls={store} --advertise-client-urls={store}"
        f" --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}"
        f" --initial-cluster=default={peer}".split(),
    )
    wait_until(lambda: embedded_rig.http.get(f"{store}/health").is_success, what="etcd")
    embedded_rig.start(
        "kube-apiserver",
        f"kube-apiserver --etcd-servers={store} --bind-address=127.0.0.1 --secure-port={port}"
        f" --advertise-address=127.0.0.1 --endpoint-reconciler-type=none"
        " --service-cluster-ip-range=10.96.0.0/24"
        f" --tls-cert-file={pem} --tls-private-key-file={pem} --token-auth-file={tokens}"
        f" --service-account-key-file={pem} --service-account-signing-key-file={pem}"
        " --service-account-issuer=https://localhost".split(),
    )
    login = (
        f"kubectl --server=https://127.0.0.1:{port} --token=test-token --cache-dir={tmp_path}/cache"
        f" --certificate-authority={pem.with_name('ca.pem')} --namespace=halocline --warnings-as-errors"
    )

    def run(arguments):
        return subprocess.run(f"{login} {arguments}".split(), capture_output=True, text=True, cwd=tmp_path)

    wait_until(lambda: run("get --raw /readyz").returncode == 0, 120, "the API server")
    return run


def test_the_manifests_apply_as_restricted_pods_whose_references_all_resolve(kubectl):
    for step in (
        f"apply --validate=strict -k {MANIFESTS}",
        "create secret generic tls --from-file=secrets/mosquitto",
        "create secret generic logins --from-env-file=secrets/services.env",
    ):
        done = kubectl(step)
        assert done.returncode == 0, done.stderr
    stored = json.loads(kubectl("get statefulsets,deployments,secrets,configmaps -o json").stdout)["items"]
    data = {item["metadata"]["name"]: item["data"] for item in stored if "data" in item}
    workloads = {item["metadata"]["name"]: item["spec"] for item in stored if "spec" in item}
    assert set(workloads) == {"worker", "alarms", "gateway", "mosquitto"}
    for workload in workloads.values():
        pod = workload["template"]["spec"]
        [container] = pod["containers"]
        assert "livenessProbe" in container
        for volume in pod["volumes"]:
            name = volume.get("secret", {}).get("secretName") or volume.get("configMap", {}).get("name")
            assert name in data or "emptyDir" in volume
        for variable in container.get("env", []):
            if secret := variable.get("valueFrom", {}).get("secretKeyRef"):
                assert secret["key"] in data[secret["name"]]
    [worker] = workloads["worker"]["template"]["spec"]["containers"]
    assert {"name": "SHARDS", "value": str(workloads["worker"]["replicas"])} in worker["env"]
    assert worker["image"] == "halocline:local"


@pytest.mark.skipif(MOSQUITTO is None, reason="Mosquitto is not installed")
def test_the_brokers_command_gives_mosquitto_plain_private_files_from_a_secret(embedded_rig, tmp_path):
    secure(tmp_path / "secrets", ["localhost"], ["bow"], None)
    for mount in ("tls", "tmp", "mosquitto/config"):
        (tmp_path / mount).mkdir(parents=True)
    for file in (tmp_path / "secrets/mosquitto").iterdir():
        (tmp_path / "tls" / file.name).symlink_to(file)

    def inside(text):
        return text.replace(" /", f" {tmp_path}/").replace("8883", f"{embedded_rig.mqtt_port} 127.0.0.1")

    config = inside((MANIFESTS / "mosquitto.conf").read_text())
    (tmp_path / "mosquitto/config/mosquitto.conf").write_text(f"user root\n{config}")
    deployment = next(yaml.safe_load_all((MANIFESTS / "mosquitto.yaml").read_text()))
    command = deployment["spec"]["template"]["spec"]["containers"][0]["command"]
    path = f"{Path(MOSQUITTO).parent}{os.pathsep}{os.environ['PATH']}"
    embedded_rig.start("mosquitto", map(inside, command), {"PATH": path})
    wait_until(lambda: socket.create_connection(("127.0.0.1", embedded_rig.mqtt_port)).close() is None)
    read = [Path(line.split()[1]) for line in config.splitlines() if line.startswith(("password", "acl"))]
    assert [oct(file.lstat().st_mode) for file in read] == ["0o100600"] * 2
