"""The store: a database and an archive. All SQL against its schema is in this package.

Other packages hold a `Database` only to pass it to the functions here, and to open a transaction.
"""

from keepnet.store.db.database import BATCH, NO_LIMIT, Database, in_batches

__all__ = ["BATCH", "NO_LIMIT", "Database", "in_batches"]
