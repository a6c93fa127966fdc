"""The store: jobs' files, in a folder or an S3-compatible bucket."""

from workers.fleet.files.disk import free_disk, need_room
from workers.fleet.files.errors import MissingFile, NoRoom, StoreUnavailable
from workers.fleet.files.store import Store, open_store

__all__ = ["MissingFile", "NoRoom", "Store", "StoreUnavailable", "free_disk", "need_room", "open_store"]
