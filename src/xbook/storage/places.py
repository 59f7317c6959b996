"""Where a book's artifacts are. Its database records that, so a command with no config finds them too."""

from dataclasses import dataclass
from pathlib import Path

from xbook import resources
from xbook.config.storage import Storage, is_in_bucket
from xbook.storage.artifacts import Place
from xbook.storage.bucket import Bucket
from xbook.storage.database import Database
from xbook.storage.folder import Folder
from xbook.storage.s3 import S3Clients, client_from_environment
from xbook.storage.writes import upsert


@dataclass(frozen=True)
class Places:
    s3: S3Clients = client_from_environment
    default: Path | None = None
    """In place of XBOOK_HOME."""

    def of(self, storage: Storage) -> Place:
        if not storage.location:
            return Folder(self.default or resources.home())
        if is_in_bucket(storage.location):
            return Bucket(storage.location, storage.connection, self.s3)
        return Folder(Path(storage.location))


def recorded_storage(db: Database) -> Storage:
    return Storage.model_validate_json(db.value("SELECT value FROM settings WHERE name = 'storage'") or "{}")


def record_storage(db: Database, storage: Storage) -> None:
    upsert(db, "settings", ["name"], [{"name": "storage", "value": storage.model_dump_json()}])
