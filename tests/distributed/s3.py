"""SeaweedFS as an S3 server that checks keys."""

import json
import secrets
import uuid

import boto3
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from tests.distributed.component import HOST, Component, accepts, fetched, free_ports

REGION = "us-east-1"


class S3Server(Component):
    def __init__(self, folder):
        parts = [f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
        ports = free_ports(len(parts))
        self.port, self.url = ports[0], f"http://{HOST}:{ports[0]}"
        self.key_id, self.secret = secrets.token_hex(10), secrets.token_hex(20)
        command = [
            *(fetched("seaweedfs", "weed"), "server", "-s3", "-s3.config=keys.json", f"-dir={folder}"),
            *(f"-ip={HOST}", f"-ip.bind={HOST}", f"-s3.ip.bind={HOST}", "-s3.port.iceberg=0"),
            *(f"{part}={port}" for part, port in zip(parts, ports, strict=True)),
            *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64"),
            *("-volume.max=200", "-volume.minFreeSpace=0", "-volume.preStopSeconds=0"),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
        ]
        super().__init__(command, folder, self._takes_objects, {"TMPDIR": str(folder)})
        identity = {
            "name": "xbook",
            "credentials": [{"accessKey": self.key_id, "secretKey": self.secret}],
            "actions": ["Admin", "Read", "Write", "List"],
        }
        (folder / "keys.json").write_text(json.dumps({"identities": [identity]}))
        self.bucket = f"xbook-{uuid.uuid4().hex[:8]}"
        self.client = boto3.client(
            "s3",
            endpoint_url=self.url,
            aws_access_key_id=self.key_id,
            aws_secret_access_key=self.secret,
            region_name=REGION,
            config=Config(proxies={}, retries={"total_max_attempts": 1}),
        )

    def variables(self):
        """How a command reaches it."""
        return {
            "AWS_ENDPOINT_URL": self.url,
            "AWS_ENDPOINT_URL_S3": self.url,
            "AWS_ACCESS_KEY_ID": self.key_id,
            "AWS_SECRET_ACCESS_KEY": self.secret,
            "AWS_DEFAULT_REGION": REGION,
            "AWS_EC2_METADATA_DISABLED": "true",
            "NO_PROXY": HOST,
            "no_proxy": HOST,
        }

    def connection(self):
        """How a task reaches it."""
        extra = {"endpoint_url": self.url, "region_name": REGION}
        return {"conn_type": "aws", "login": self.key_id, "password": self.secret, "extra": extra}

    def _takes_objects(self):
        if not accepts(self.port):
            return False
        try:
            if not self.client.list_buckets()["Buckets"]:
                self.client.create_bucket(Bucket=self.bucket)
            self.client.put_object(Bucket=self.bucket, Key="ready", Body=bytes(100_000))
        except (BotoCoreError, ClientError):
            return False
        return True
